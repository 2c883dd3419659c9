// A tensor in the host's memory, always in row-major order.
#pragma once

#include <algorithm>
#include <memory>
#include <new>
#include <vector>

#include "types.h"

namespace yuloh {

using Shape = std::vector<int64_t>;

inline int64_t count_of(const Shape& shape) {
  int64_t count = 1;
  for (int64_t size : shape) {
    if (size < 0 || (size && count > (INT64_MAX >> 4) / size)) fail("a tensor cannot have the size ", size);
    count *= size;
  }
  return count;
}

// Elements, which are either its own or lent by the caller of an op.
class Memory {
 public:
  Memory(size_t bytes, void* lent) : bytes_(bytes), data_(static_cast<char*>(lent)) {
    if (!lent) own();
  }
  Memory(const Memory&) = delete;
  ~Memory() { ::operator delete(owned_, kAlignment); }

  // From here on it needs the lender no more.
  void own() {
    owned_ = static_cast<char*>(::operator new(bytes_ + 1, kAlignment));
    data_ ? std::memcpy(owned_, data_, bytes_) : std::memset(owned_, 0, bytes_);
    data_ = owned_;
  }
  char* data() const { return data_; }
  size_t bytes() const { return bytes_; }

 private:
  static constexpr std::align_val_t kAlignment{64};
  size_t bytes_;
  char *data_, *owned_ = nullptr;
};

inline void require_host(const paddle::Place& place) {
  if (place.GetType() > paddle::AllocationType::CPU) fail("an op in C++ has tensors only on the CPU");
}

}  // namespace yuloh

namespace paddle {

struct DDim : yuloh::Shape {
  DDim(yuloh::Shape sizes = {}) : yuloh::Shape(std::move(sizes)) {}
  int size() const { return static_cast<int>(yuloh::Shape::size()); }
};

inline std::ostream& operator<<(std::ostream& stream, const DDim& dims) {
  for (int axis = 0; axis < dims.size(); ++axis) stream << (axis ? ", " : "") << dims[axis];
  return stream;
}

// A handle: its copies share the elements, and also a later change of shape or type.
class Tensor {
 public:
  Tensor() = default;
  explicit Tensor(const Place& place, const yuloh::Shape& shape = {0}) {
    yuloh::require_host(place);
    reshape(shape);
  }
  Tensor(const yuloh::Shape& shape, DataType dtype, std::shared_ptr<yuloh::Memory> memory, size_t offset = 0)
      : state_(std::make_shared<State>(State{shape, yuloh::count_of(shape), dtype, std::move(memory), offset})) {
    if (!state_->memory) allocate(dtype);
  }

  std::vector<int64_t> shape() const { return state().shape; }
  const DDim& dims() const { return state().shape; }
  int64_t numel() const { return state().count; }
  int64_t size() const { return numel(); }
  DataType dtype() const { return state().dtype; }
  DataType type() const { return dtype(); }
  Place place() const { return CPUPlace(); }
  bool defined() const { return state_ != nullptr; }
  bool initialized() const { return state_ && state_->memory; }
  bool is_initialized() const { return initialized(); }
  bool is_cpu() const { return true; }
  bool is_gpu() const { return false; }
  bool is_gpu_pinned() const { return false; }
  bool is_xpu() const { return false; }
  bool is_custom_device() const { return false; }
  bool is_dense_tensor() const { return true; }
  bool is_contiguous() const { return true; }
  Tensor contiguous() const { return *this; }
  void reset() { state_.reset(); }

  DDim strides() const {
    DDim strides = dims();
    int64_t step = 1;
    for (int axis = strides.size(); axis--; step *= dims()[axis]) strides[axis] = step;
    return strides;
  }

  const void* data() const {
    if (!state().memory) yuloh::fail("the tensor has no elements yet: call mutable_data first");
    return state_->memory->data() + state_->offset;
  }
  void* data() { return const_cast<void*>(static_cast<const Tensor*>(this)->data()); }

  template <class T>
  const T* data() const {
    constexpr DataType wanted = CppTypeToDataType<std::remove_const_t<T>>::Type();
    if (dtype() != wanted) yuloh::fail("the kernel reads a tensor of ", dtype(), " as ", wanted);
    return static_cast<const T*>(data());
  }
  template <class T>
  T* data() {
    return const_cast<T*>(static_cast<const Tensor*>(this)->data<T>());
  }

  template <class T>
  T* mutable_data(const Place& place = Place()) {
    yuloh::require_host(place);
    if (!state().memory || dtype() != CppTypeToDataType<T>::Type()) allocate(CppTypeToDataType<T>::Type());
    return data<T>();
  }

  // In place. The elements are dropped if there are too few.
  void reshape(const yuloh::Shape& shape) {
    if (!state_) state_ = std::make_shared<State>();
    state_->count = yuloh::count_of(shape);
    state_->shape = shape;
    if (state_->memory && state_->offset + bytes() > state_->memory->bytes()) state_->memory.reset();
  }

  // A view of rows.
  Tensor slice(int64_t begin, int64_t end) const {
    yuloh::Shape sizes = shape();
    if (sizes.empty() || begin < 0 || end < begin || end > sizes[0]) {
      yuloh::fail("a tensor of shape [", dims(), "] has no rows from ", begin, " to ", end);
    }
    data();
    size_t skipped = begin ? bytes() / sizes[0] * begin : 0;
    sizes[0] = end - begin;
    return Tensor(sizes, dtype(), state_->memory, state_->offset + skipped);
  }

  Tensor copy_to(const Place& place, bool blocking = true) const {
    yuloh::require_host(place);
    Tensor copy(shape(), dtype(), nullptr);
    std::memcpy(copy.data(), data(), bytes());
    return copy;
  }
  template <class T>
  Tensor copy_to(const Place& place) const {
    return copy_to(place, true);
  }

  void copy_(const Tensor& source, const Place& place, bool blocking) {
    yuloh::require_host(place);
    if (!initialized()) *this = Tensor(source.shape(), source.dtype(), nullptr);
    if (source.dtype() != dtype() || source.numel() != numel()) yuloh::fail("copy_ needs equal types and sizes");
    std::memmove(data(), source.data(), bytes());
  }

  // These are in api.h.
  Tensor cast(DataType dtype) const;
  Tensor abs() const;
  Tensor exp() const;
  Tensor floor() const;
  Tensor log() const;

 private:
  struct State {
    DDim shape;
    int64_t count = 0;
    DataType dtype = DataType::FLOAT32;
    std::shared_ptr<yuloh::Memory> memory;
    size_t offset = 0;
  };

  State& state() const {
    if (!state_) yuloh::fail("the kernel uses a tensor that was never given a value");
    return *state_;
  }
  size_t bytes() const { return numel() * SizeOf(dtype()); }
  void allocate(DataType dtype) {
    if (!SizeOf(dtype)) yuloh::fail("a tensor needs a type");
    state_->dtype = dtype;
    state_->offset = 0;
    state_->memory = std::make_shared<yuloh::Memory>(bytes(), nullptr);
  }

  std::shared_ptr<State> state_;
};

}  // namespace paddle
