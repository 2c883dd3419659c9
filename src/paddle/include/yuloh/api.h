// Paddle's functions on tensors. Most ask yuloh to run the op of that name in `paddle._C_ops`.
#pragma once

#include <tuple>

#include "messages.h"

namespace paddle {

using Scalar = yuloh::Value;

struct IntArray : yuloh::Shape {
  IntArray() = default;
  IntArray(std::initializer_list<int64_t> sizes) : yuloh::Shape(sizes) {}
  IntArray(const DDim& sizes) : yuloh::Shape(sizes) {}
  template <class T>
  IntArray(const std::vector<T>& sizes) : yuloh::Shape(sizes.begin(), sizes.end()) {}
  const yuloh::Shape& GetData() const { return *this; }
};

// Every new tensor starts as zeros.
inline Tensor empty(const IntArray& shape, DataType dtype = DataType::FLOAT32, const Place& place = CPUPlace()) {
  yuloh::require_host(place);
  return Tensor(shape, dtype, nullptr);
}
inline Tensor zeros(const IntArray& shape, DataType dtype = DataType::FLOAT32, const Place& place = CPUPlace()) {
  return empty(shape, dtype, place);
}
inline Tensor full(const IntArray& shape, const Scalar& value, DataType dtype = DataType::FLOAT32,
                   const Place& place = CPUPlace()) {
  yuloh::require_host(place);
  if (value.kind <= Scalar::kReal && !value.word) return zeros(shape, dtype);
  return yuloh::ask("full", shape, value, dtype).tensor;
}
inline Tensor ones(const IntArray& shape, DataType dtype = DataType::FLOAT32, const Place& place = CPUPlace()) {
  return full(shape, 1, dtype, place);
}
inline Tensor full_like(const Tensor& x, const Scalar& value, DataType dtype = {}, const Place& place = {}) {
  return full(x.shape(), value, dtype == DataType::UNDEFINED ? x.dtype() : dtype, place);
}
inline Tensor empty_like(const Tensor& x, DataType dtype = {}, const Place& place = {}) {
  return full_like(x, 0, dtype, place);
}
inline Tensor zeros_like(const Tensor& x, DataType dtype = {}, const Place& place = {}) {
  return full_like(x, 0, dtype, place);
}
inline Tensor ones_like(const Tensor& x, DataType dtype = {}, const Place& place = {}) {
  return full_like(x, 1, dtype, place);
}
inline Tensor assign(const Tensor& x) { return x.copy_to(CPUPlace(), true); }
inline Tensor copy_to(const Tensor& x, const Place& place, bool blocking) { return x.copy_to(place, blocking); }
inline Tensor fill(const Tensor& x, const Scalar& value) { return full_like(x, value); }
inline Tensor& fill_(Tensor& x, const Scalar& value) { return x.copy_(fill(x, value), CPUPlace(), true), x; }

#define YULOH_LIST(...) __VA_ARGS__
#define YULOH_OP(name, parameters, arguments) \
  inline Tensor name parameters { return yuloh::ask(#name, YULOH_LIST arguments).tensor; }
#define YULOH_LIST_OP(name, parameters, arguments) \
  inline std::vector<Tensor> name parameters { return yuloh::ask(#name, YULOH_LIST arguments).as<std::vector<Tensor>>(); }
#define YULOH_PAIR_OP(name, parameters, arguments)               \
  inline std::tuple<Tensor, Tensor> name parameters {            \
    auto pair = yuloh::ask(#name, YULOH_LIST arguments).items; \
    return {pair[0].tensor, pair[1].tensor};                     \
  }

#define YULOH_ROW(name) YULOH_OP(name, (const Tensor& x), (x))
YULOH_ROW(abs) YULOH_ROW(acos) YULOH_ROW(acosh) YULOH_ROW(asin) YULOH_ROW(asinh) YULOH_ROW(atan) YULOH_ROW(atanh)
YULOH_ROW(bitwise_not) YULOH_ROW(ceil) YULOH_ROW(conj) YULOH_ROW(cos) YULOH_ROW(cosh) YULOH_ROW(erf) YULOH_ROW(exp)
YULOH_ROW(expm1) YULOH_ROW(floor) YULOH_ROW(imag) YULOH_ROW(isfinite) YULOH_ROW(isinf) YULOH_ROW(isnan) YULOH_ROW(log)
YULOH_ROW(log10) YULOH_ROW(log1p) YULOH_ROW(log2) YULOH_ROW(logical_not) YULOH_ROW(nonzero) YULOH_ROW(real)
YULOH_ROW(reciprocal) YULOH_ROW(relu) YULOH_ROW(rsqrt) YULOH_ROW(sigmoid) YULOH_ROW(sign) YULOH_ROW(silu) YULOH_ROW(sin)
YULOH_ROW(sinh) YULOH_ROW(sqrt) YULOH_ROW(square) YULOH_ROW(tan) YULOH_ROW(tanh) YULOH_ROW(trunc)
#undef YULOH_ROW

#define YULOH_ROW(name) YULOH_OP(name, (const Tensor& x, const Tensor& y), (x, y))
YULOH_ROW(add) YULOH_ROW(atan2) YULOH_ROW(bitwise_and) YULOH_ROW(bitwise_or) YULOH_ROW(bitwise_xor) YULOH_ROW(bmm)
YULOH_ROW(divide) YULOH_ROW(dot) YULOH_ROW(elementwise_pow) YULOH_ROW(equal) YULOH_ROW(floor_divide) YULOH_ROW(fmax)
YULOH_ROW(fmin) YULOH_ROW(gather_nd) YULOH_ROW(greater_equal) YULOH_ROW(greater_than) YULOH_ROW(less_equal)
YULOH_ROW(less_than) YULOH_ROW(logical_and) YULOH_ROW(logical_or) YULOH_ROW(logical_xor) YULOH_ROW(masked_select)
YULOH_ROW(maximum) YULOH_ROW(minimum) YULOH_ROW(multiply) YULOH_ROW(mv) YULOH_ROW(not_equal) YULOH_ROW(remainder)
YULOH_ROW(subtract)
#undef YULOH_ROW

#define YULOH_ROW(name) YULOH_OP(name, (const Tensor& x, const IntArray& axis = {}, bool keepdim = false), (x, axis, keepdim))
YULOH_ROW(all) YULOH_ROW(any) YULOH_ROW(max) YULOH_ROW(mean) YULOH_ROW(min)
#undef YULOH_ROW

#define YULOH_ROW(name) YULOH_OP(name, (const Tensor& x, const IntArray& sizes), (x, sizes))
YULOH_ROW(expand) YULOH_ROW(flip) YULOH_ROW(reshape) YULOH_ROW(squeeze) YULOH_ROW(tile) YULOH_ROW(transpose)
YULOH_ROW(unsqueeze)
#undef YULOH_ROW

#define YULOH_ROW(name)                                                                                            \
  YULOH_OP(name, (const Tensor& x, const Scalar& axis, bool keepdims = false, bool flatten = false,              \
                  DataType dtype = DataType::INT64), (x, axis, keepdims, flatten, dtype))
YULOH_ROW(argmax) YULOH_ROW(argmin)
#undef YULOH_ROW

YULOH_OP(cast, (const Tensor& x, DataType dtype), (x, dtype))
YULOH_OP(clip, (const Tensor& x, const Scalar& min, const Scalar& max), (x, min, max))
YULOH_OP(concat, (const std::vector<Tensor>& x, const Scalar& axis = 0), (x, axis))
YULOH_OP(cumsum, (const Tensor& x, const Scalar& axis = -1, bool flatten = false, bool exclusive = false,
                  bool reverse = false), (x, axis, flatten, exclusive, reverse))
YULOH_OP(flatten, (const Tensor& x, int start_axis = 1, int stop_axis = 1), (x, start_axis, stop_axis))
YULOH_OP(gather, (const Tensor& x, const Tensor& index, const Scalar& axis = 0), (x, index, axis))
YULOH_OP(index_select, (const Tensor& x, const Tensor& index, int axis = 0), (x, index, axis))
YULOH_OP(log_softmax, (const Tensor& x, int axis = -1), (x, axis))
YULOH_OP(matmul, (const Tensor& x, const Tensor& y, bool transpose_x = false, bool transpose_y = false),
         (x, y, transpose_x, transpose_y))
YULOH_OP(pow, (const Tensor& x, const Scalar& y = 1), (x, y))
YULOH_OP(round, (const Tensor& x, int decimals = 0), (x, decimals))
YULOH_OP(scale, (const Tensor& x, const Scalar& scale = 1, const Scalar& bias = 0, bool bias_after_scale = true),
         (x, scale, bias, bias_after_scale))
YULOH_OP(scatter, (const Tensor& x, const Tensor& index, const Tensor& updates, bool overwrite = true),
         (x, index, updates, overwrite))
YULOH_OP(scatter_nd_add, (const Tensor& x, const Tensor& index, const Tensor& updates), (x, index, updates))
YULOH_OP(slice, (const Tensor& x, const IntArray& axes, const IntArray& starts, const IntArray& ends,
                 const IntArray& infer_flags, const IntArray& decrease_axis),
         (x, axes, starts, ends, infer_flags, decrease_axis))
YULOH_OP(softmax, (const Tensor& x, int axis), (x, axis))
YULOH_OP(stack, (const std::vector<Tensor>& x, int axis = 0), (x, axis))
YULOH_OP(sum, (const Tensor& x, const IntArray& axis = {}, DataType dtype = {}, bool keepdim = false),
         (x, axis, dtype, keepdim))
YULOH_OP(take_along_axis, (const Tensor& x, const Tensor& indices, int axis), (x, indices, axis))
YULOH_OP(where, (const Tensor& condition, const Tensor& x, const Tensor& y), (condition, x, y))
YULOH_LIST_OP(split, (const Tensor& x, const IntArray& sections, const Scalar& axis), (x, sections, axis))
YULOH_LIST_OP(unbind, (const Tensor& x, int axis = 0), (x, axis))
YULOH_PAIR_OP(argsort, (const Tensor& x, int axis = -1, bool descending = false, bool stable = false),
              (x, axis, descending, stable))
YULOH_PAIR_OP(topk, (const Tensor& x, const Scalar& k = 1, int axis = -1, bool largest = true, bool sorted = true),
              (x, k, axis, largest, sorted))

inline Tensor Tensor::cast(DataType dtype) const { return paddle::cast(*this, dtype); }
inline Tensor Tensor::abs() const { return paddle::abs(*this); }
inline Tensor Tensor::exp() const { return paddle::exp(*this); }
inline Tensor Tensor::floor() const { return paddle::floor(*this); }
inline Tensor Tensor::log() const { return paddle::log(*this); }

// A number takes the tensor's type.
#define YULOH_ROW(op, name)                                                                            \
  inline Tensor operator op(const Tensor& x, const Tensor& y) { return name(x, y); }                   \
  template <class T, class = std::enable_if_t<std::is_convertible_v<T, double>>>                       \
  Tensor operator op(const Tensor& x, T y) { return name(x, full({}, y, x.dtype())); }                 \
  template <class T, class = std::enable_if_t<std::is_convertible_v<T, double>>>                       \
  Tensor operator op(T x, const Tensor& y) { return name(full({}, x, y.dtype()), y); }
YULOH_ROW(+, add) YULOH_ROW(-, subtract) YULOH_ROW(*, multiply) YULOH_ROW(/, divide) YULOH_ROW(&, bitwise_and)
YULOH_ROW(|, bitwise_or) YULOH_ROW(^, bitwise_xor) YULOH_ROW(<, less_than) YULOH_ROW(<=, less_equal) YULOH_ROW(==, equal)
YULOH_ROW(!=, not_equal) YULOH_ROW(>, greater_than) YULOH_ROW(>=, greater_equal)
#undef YULOH_ROW
inline Tensor operator-(const Tensor& x) { return x * -1; }
inline Tensor operator~(const Tensor& x) { return bitwise_not(x); }

// Paddle has the same names in several namespaces.
namespace experimental {
using namespace ::paddle;
}
namespace dtype {
using namespace ::paddle;
template <class T>
using complex = yuloh::Complex<T>;
}  // namespace dtype

}  // namespace paddle

namespace phi {
using namespace ::paddle;
}
