// Ops for the tests. This file also builds with Paddle itself.
#include "paddle/extension.h"

using paddle::Tensor;
using Shape = std::vector<int64_t>;
using Tensors = std::vector<Tensor>;

// factor * x ** 3, with two orders of gradients.
Tensors Cube(const Tensor& x, float factor) {
  PD_CHECK(factor != 0, "the factor is ", factor);
  auto out = paddle::empty_like(x);
  PD_DISPATCH_FLOATING_AND_HALF_TYPES(x.dtype(), "cube", [&] {
    const data_t* from = x.data<data_t>();
    for (int64_t i = 0; i < x.numel(); ++i) out.data<data_t>()[i] = data_t(factor) * from[i] * from[i] * from[i];
  });
  return {out};
}
Tensors CubeGrad(const Tensor& x, const Tensor& grad, float factor) { return {3 * factor * x * x * grad}; }
Tensors CubeGradGrad(const Tensor& x, const Tensor& grad, const Tensor& outer, float factor) {
  return {6 * factor * x * grad * outer, 3 * factor * x * x * outer};
}
PD_BUILD_OP(cube).Inputs({"X"}).Outputs({"Out"}).Attrs({"factor: float"}).SetKernelFn(PD_KERNEL(Cube));
PD_BUILD_GRAD_OP(cube)
    .Inputs({"X", paddle::Grad("Out")})
    .Outputs({paddle::Grad("X")})
    .Attrs({"factor: float"})
    .SetKernelFn(PD_KERNEL(CubeGrad));
PD_BUILD_DOUBLE_GRAD_OP(cube)
    .Inputs({"X", paddle::Grad("Out"), paddle::Grad(paddle::Grad("X"))})
    .Outputs({paddle::Grad("X"), paddle::Grad(paddle::Grad("Out"))})
    .Attrs({"factor: float"})
    .SetKernelFn(PD_KERNEL(CubeGradGrad));

// The rows of a list, one after another, plus a bias if there is one; and their number.
Tensors Join(const Tensors& parts, const paddle::optional<Tensor>& bias) {
  auto out = paddle::concat(parts, 0);
  return {bias ? out + *bias : out, paddle::full({1}, out.shape()[0], paddle::DataType::INT32)};
}
std::vector<Shape> JoinShape(const std::vector<Shape>& parts, const paddle::optional<Shape>& bias) {
  int64_t rows = 0;
  for (auto& part : parts) rows += part[0];
  return {{rows, parts[0][1]}, {1}};
}
std::vector<paddle::DataType> JoinType(const std::vector<paddle::DataType>& parts,
                                       const paddle::optional<paddle::DataType>& bias) {
  return {parts[0], paddle::DataType::INT32};
}
Tensors JoinGrad(const Tensors& parts, const Tensor& grad) {
  Tensors grads;
  int64_t row = 0;
  for (auto& part : parts) {
    grads.push_back(grad.slice(row, row + part.shape()[0]));
    row += part.shape()[0];
  }
  return grads;
}
PD_BUILD_OP(join)
    .Inputs({paddle::Vec("Parts"), paddle::Optional("Bias")})
    .Outputs({"Out", "Rows"})
    .SetKernelFn(PD_KERNEL(Join))
    .SetInferShapeFn(PD_INFER_SHAPE(JoinShape))
    .SetInferDtypeFn(PD_INFER_DTYPE(JoinType));
PD_BUILD_GRAD_OP(join)
    .Inputs({paddle::Vec("Parts"), paddle::Grad("Out")})
    .Outputs({paddle::Grad(paddle::Vec("Parts"))})
    .SetKernelFn(PD_KERNEL(JoinGrad));

// x += 2 * y.
void AddTwice(Tensor& x, const Tensor& y) {
  for (int64_t i = 0; i < x.numel(); ++i) x.data<float>()[i] += 2 * y.data<float>()[i];
}
Tensors AddTwiceGrad(Tensor& grad) { return {grad * 2}; }
PD_BUILD_OP(add_twice)
    .Inputs({"X", "Y"})
    .Outputs({"Out"})
    .SetInplaceMap({{"X", "Out"}})
    .SetKernelFn(PD_KERNEL(AddTwice));
PD_BUILD_GRAD_OP(add_twice)
    .Inputs({paddle::Grad("Out")})
    .Outputs({paddle::Grad("X"), paddle::Grad("Y")})
    .SetInplaceMap({{paddle::Grad("Out"), paddle::Grad("X")}})
    .SetKernelFn(PD_KERNEL(AddTwiceGrad));

// The elements above a bound, largest first. Data decides how many.
Tensors Above(const Tensor& x, float bound) {
  auto sorted = paddle::gather(x, std::get<1>(paddle::argsort(x, 0, true)), 0);
  int64_t count = 0;
  while (count < x.numel() && sorted.data<float>()[count] > bound) ++count;
  return {sorted.slice(0, count)};
}
std::vector<Shape> AboveShape(Shape x) { return {{-1}}; }
PD_BUILD_OP(above)
    .Inputs({"X"})
    .Outputs({"Out"})
    .Attrs({"bound: float"})
    .SetKernelFn(PD_KERNEL(Above))
    .SetInferShapeFn(PD_INFER_SHAPE(AboveShape));

// One number from each kind of attribute, whatever the shape of x.
void Echo(const Tensor& x, bool flag, int small, int64_t large, const std::string& text, const std::vector<int>& smalls,
          std::vector<float> reals, const std::vector<int64_t>& larges, const std::vector<std::string>& texts,
          Tensor* out) {
  std::vector<double> found{double(flag),     double(small),         double(large), double(text.size()), double(smalls[1]),
                            double(reals[0]), double(larges.size()), double(texts[1][0])};
  out->reshape({8});
  std::copy(found.begin(), found.end(), out->mutable_data<double>(x.place()));
}
PD_BUILD_OP(echo)
    .Inputs({"X"})
    .Outputs({"Out"})
    .Attrs({"flag: bool", "small: int", "large: int64_t", "text: std::string", "smalls: std::vector<int>",
            "reals: std::vector<float>", "larges: std::vector<int64_t>", "texts: std::vector<std::string>"})
    .SetKernelFn(PD_KERNEL(Echo));

// The product of x and the x of the call before. It declares no shapes.
Tensors WithLast(const Tensor& x, const Tensor& first) {
  static Tensor last = first;
  auto out = paddle::matmul(x, last);
  last = x;
  return {out};
}
PD_BUILD_OP(with_last).Inputs({"X", "First"}).Outputs({"Out"}).SetKernelFn(PD_KERNEL(WithLast));
