# Written by tools/write_stubs.py.
# ruff: noqa
# fmt: off
import builtins
from typing import Any

from yuloh.core.tensor import Tensor as Tensor

from paddle import amp as amp
from paddle import audio as audio
from paddle import autograd as autograd
from paddle import base as base
from paddle import callbacks as callbacks
from paddle import common_ops_import as common_ops_import
from paddle import compat as compat
from paddle import cuda as cuda
from paddle import dataset as dataset
from paddle import decomposition as decomposition
from paddle import device as device
from paddle import distributed as distributed
from paddle import distribution as distribution
from paddle import fft as fft
from paddle import fluid as fluid
from paddle import framework as framework
from paddle import functional as functional
from paddle import geometric as geometric
from paddle import hapi as hapi
from paddle import hub as hub
from paddle import incubate as incubate
from paddle import inference as inference
from paddle import io as io
from paddle import jit as jit
from paddle import linalg as linalg
from paddle import metric as metric
from paddle import nn as nn
from paddle import onnx as onnx
from paddle import optimizer as optimizer
from paddle import pir as pir
from paddle import pir_utils as pir_utils
from paddle import profiler as profiler
from paddle import quantization as quantization
from paddle import random as random
from paddle import reader as reader
from paddle import regularizer as regularizer
from paddle import signal as signal
from paddle import sparse as sparse
from paddle import special as special
from paddle import static as static
from paddle import sysconfig as sysconfig
from paddle import tensor as tensor
from paddle import testing as testing
from paddle import text as text
from paddle import utils as utils
from paddle import version as version
from paddle import vision as vision
BFloat16Tensor: Any
BoolTensor: Any
ByteTensor: Any
from paddle.base.places import CPUPlace as CPUPlace
from paddle.base.places import CUDAPinnedPlace as CUDAPinnedPlace
from paddle.base.places import CUDAPlace as CUDAPlace
CharTensor: Any
from paddle.base.places import CustomPlace as CustomPlace
from paddle.distributed.parallel import DataParallel as DataParallel
DoubleTensor: Any
from paddle.device import Event as Event
FloatTensor: Any
from paddle.framework.random import Generator as Generator
HalfTensor: Any
IntTensor: Any
from paddle.nn.parameters import LazyGuard as LazyGuard
LongTensor: Any
from paddle.tensor.creation import MmapStorage as MmapStorage
from paddle.hapi.model import Model as Model
from paddle.nn.param_attr import ParamAttr as ParamAttr
ShortTensor: Any
from paddle.tensor.attribute import Size as Size
from paddle.device import Stream as Stream
from paddle.base.places import XPUPinnedPlace as XPUPinnedPlace
from paddle.base.places import XPUPlace as XPUPlace
__version__: Any
def abs(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The magnitude, which is real for a complex number too.'
def abs_(x: Tensor, name: builtins.str | None = None) -> Tensor: '`abs`, written to `x`, which is returned.'
def acos(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The inverse cosine, in radians.'
def acos_(x: Tensor, name: builtins.str | None = None) -> Tensor: '`acos`, written to `x`, which is returned.'
def acosh(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The inverse hyperbolic cosine.'
def acosh_(x: Tensor, name: builtins.str | None = None) -> Tensor: '`acosh`, written to `x`, which is returned.'
def adaptive_avg_pool1d(x: Tensor, output_size: Any, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The means of `output_size` cells that cover `x`.'
def add(x: Tensor, y: Any, name: builtins.str | None = None, *, alpha: builtins.float = 1, out: Tensor | None = None, **aliases: Any) -> Tensor: '`x + alpha * y`.'
def add_(x: Tensor, y: Any, name: builtins.str | None = None, *, alpha: builtins.float = 1) -> Tensor: '`add`, written to `x`, which is returned.'
def add_n(inputs: Any, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The sum of tensors of one shape, for which [] counts as [1].'
def addmm(input: Tensor, x: Tensor, y: Tensor, beta: builtins.float = 1.0, alpha: builtins.float = 1.0, name: builtins.str | None = None, **aliases: Any) -> Tensor: '`beta * input + alpha * (x @ y)`, for matrices.'
def addmm_(input: Tensor, x: Tensor, y: Tensor, beta: builtins.float = 1.0, alpha: builtins.float = 1.0, name: builtins.str | None = None) -> Tensor: '`addmm`, written to `input`, which is returned.'
def all(x: Tensor, axis: Any = None, keepdim: builtins.bool = False, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'Whether no element is zero.'
def allclose(x: Tensor, y: Tensor, rtol: builtins.float = 1e-05, atol: builtins.float = 1e-08, equal_nan: builtins.bool = False, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'Whether `isclose` holds everywhere.'
def amax(x: Tensor, axis: Any = None, keepdim: builtins.bool = False, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The largest element. Those that tie share the gradient.'
def amin(x: Tensor, axis: Any = None, keepdim: builtins.bool = False, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The smallest element. Those that tie share the gradient.'
def angle(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The argument of a complex number, in radians.'
def any(x: Tensor, axis: Any = None, keepdim: builtins.bool = False, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'Whether some element is not zero.'
def arange(start: Any = 0, end: Any = None, step: Any = 1, dtype: Any = None, *, out: Tensor | None = None, device: Any = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool = False, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'From `start` up to, but without, `end`: int64 if all three are integers, and otherwise the default float.'
def argmax(x: Tensor, axis: Any = None, keepdim: builtins.bool = False, dtype: Any = 'int64', name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The first position of the largest element along `axis`, or in row-major order.'
def argmin(x: Tensor, axis: Any = None, keepdim: builtins.bool = False, dtype: Any = 'int64', name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The first position of the smallest element along `axis`, or in row-major order.'
def argsort(x: Tensor, axis: builtins.int = -1, descending: builtins.bool = False, stable: builtins.bool = False, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The positions that sort `axis`. Ties always keep their order, and NaN counts as largest.'
def argwhere(input: Tensor, **aliases: Any) -> Tensor: '`nonzero`.'
def as_complex(x: Tensor, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'A view that reads a last axis of size 2 as real and imaginary parts.'
def as_real(x: Tensor, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'A view with the real and imaginary parts along a new last axis.'
def as_strided(x: Tensor, shape: Any, stride: Any, offset: builtins.int = 0, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'A view of the row-major elements of `x`. `stride` counts elements and, as in Paddle, `offset` counts bytes.'
def as_tensor(data: Any, dtype: Any = None, device: Any = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool = False, **aliases: Any) -> Tensor: "`to_tensor`, with PyTorch's keywords."
def asarray(obj: Any, *, dtype: Any = None, device: Any = None, copy: builtins.bool | None = None, requires_grad: builtins.bool = False, **aliases: Any) -> Tensor: '`to_tensor`, but a tensor that needs no conversion is not copied unless `copy` is true.'
def asin(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The inverse sine, in radians.'
def asin_(x: Tensor, name: builtins.str | None = None) -> Tensor: '`asin`, written to `x`, which is returned.'
def asinh(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The inverse hyperbolic sine.'
def asinh_(x: Tensor, name: builtins.str | None = None) -> Tensor: '`asinh`, written to `x`, which is returned.'
def assign(x: Any, output: Tensor | None = None, **aliases: Any) -> Any: 'A copy of `x`, through which gradients flow, in `output` if that is given.'
def async_save(obj: Any, path: Any, protocol: builtins.int = 4, sync_other_task: builtins.bool = False, **configs: Any) -> None: '`save` a copy of the tensors as they are now, in a thread. A later save or load of the file waits for it.'
def atan(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The inverse tangent, in radians.'
def atan2(x: Tensor, y: Any, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The angle of the point with height `x` and distance `y`. Integers give float64.'
def atan_(x: Tensor, name: builtins.str | None = None) -> Tensor: '`atan`, written to `x`, which is returned.'
def atanh(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The inverse hyperbolic tangent.'
def atanh_(x: Tensor, name: builtins.str | None = None) -> Tensor: '`atanh`, written to `x`, which is returned.'
def atleast_1d(*inputs: Any, name: builtins.str | None = None, **aliases: Any) -> Any: 'Each input with at least one axis: a list, unless there is just one.'
def atleast_2d(*inputs: Any, name: builtins.str | None = None, **aliases: Any) -> Any: 'Each input with at least two axes. A vector becomes a row.'
def atleast_3d(*inputs: Any, name: builtins.str | None = None, **aliases: Any) -> Any: 'Each input with at least three axes. A vector [n] becomes [1, n, 1], and a matrix [m, n, 1].'
def autocast(device_type: builtins.str, dtype: Any = 'float16', enabled: builtins.bool = True, cache_enabled: builtins.bool = True) -> Any: "`auto_cast`, with PyTorch's arguments."
def baddbmm(input: Tensor, x: Tensor, y: Tensor, beta: builtins.float = 1.0, alpha: builtins.float = 1.0, name: builtins.str | None = None, **aliases: Any) -> Tensor: '`beta * input + alpha * bmm(x, y)`.'
def baddbmm_(input: Tensor, x: Tensor, y: Tensor, beta: builtins.float = 1.0, alpha: builtins.float = 1.0, name: builtins.str | None = None) -> Tensor: '`baddbmm`, written to `input`, which is returned.'
def bartlett_window(window_length: builtins.int, periodic: builtins.bool = True, *, dtype: Any = 'float32', layout: None = None, device: Any = None, pin_memory: builtins.bool = False, requires_grad: builtins.bool = False, **aliases: Any) -> Tensor: 'A triangle.'
def batch(reader: Any, batch_size: builtins.int, drop_last: builtins.bool = False) -> Any: 'Lists of `batch_size` samples.'
def bernoulli(x: Tensor, p: builtins.float | None = None, name: builtins.str | None = None, **aliases: Any) -> Tensor: '1 with the probability that `x` holds, or with `p` if that is given, and otherwise 0.'
def bernoulli_(x: Tensor, p: Any = 0.5, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'Fill `x` with 1 with probability `p`, and otherwise 0.'
bfloat16: Any
def bincount(x: Tensor, weights: Tensor | None = None, minlength: Any = 0, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'How often each integer from 0 up comes in a vector, or the sum of its weights.'
def binomial(count: Tensor, prob: Tensor, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The number of successes in `count` trials.'
def bitwise_and(x: Tensor, y: Tensor, out: Tensor | None = None, name: builtins.str | None = None, **aliases: Any) -> Tensor: '`x & y`, for integers and bools.'
def bitwise_and_(x: Tensor, y: Tensor, name: builtins.str | None = None) -> Tensor: '`bitwise_and`, written to `x`, which is returned.'
def bitwise_invert(x: Tensor, out: Tensor | None = None, name: builtins.str | None = None, **aliases: Any) -> Tensor: '`~x`, for integers and bools.'
def bitwise_invert_(x: Tensor, name: builtins.str | None = None) -> Tensor: '`bitwise_not`, written to `x`, which is returned.'
def bitwise_left_shift(x: Tensor, y: Any, is_arithmetic: builtins.bool = True, out: Tensor | None = None, name: builtins.str | None = None, **aliases: Any) -> Tensor: '`x << y`, which is the same for arithmetic and logical shifts.'
def bitwise_left_shift_(x: Tensor, y: Any, is_arithmetic: builtins.bool = True, out: Tensor | None = None, name: builtins.str | None = None) -> Tensor: '`bitwise_left_shift`, written to `x`, which is returned.'
def bitwise_not(x: Tensor, out: Tensor | None = None, name: builtins.str | None = None, **aliases: Any) -> Tensor: '`~x`, for integers and bools.'
def bitwise_not_(x: Tensor, name: builtins.str | None = None) -> Tensor: '`bitwise_not`, written to `x`, which is returned.'
def bitwise_or(x: Tensor, y: Tensor, out: Tensor | None = None, name: builtins.str | None = None, **aliases: Any) -> Tensor: '`x | y`, for integers and bools.'
def bitwise_or_(x: Tensor, y: Tensor, name: builtins.str | None = None) -> Tensor: '`bitwise_or`, written to `x`, which is returned.'
def bitwise_right_shift(x: Tensor, y: Any, is_arithmetic: builtins.bool = True, out: Tensor | None = None, name: builtins.str | None = None, **aliases: Any) -> Tensor: '`x >> y`. An arithmetic shift copies the sign bit, and a logical one brings in zeros.'
def bitwise_right_shift_(x: Tensor, y: Any, is_arithmetic: builtins.bool = True, out: Tensor | None = None, name: builtins.str | None = None) -> Tensor: '`bitwise_right_shift`, written to `x`, which is returned.'
def bitwise_xor(x: Tensor, y: Tensor, out: Tensor | None = None, name: builtins.str | None = None, **aliases: Any) -> Tensor: '`x ^ y`, for integers and bools.'
def bitwise_xor_(x: Tensor, y: Tensor, name: builtins.str | None = None) -> Tensor: '`bitwise_xor`, written to `x`, which is returned.'
def blackman_window(window_length: builtins.int, periodic: builtins.bool = True, *, dtype: Any = 'float32', layout: None = None, device: Any = None, pin_memory: builtins.bool = False, requires_grad: builtins.bool = False, **aliases: Any) -> Tensor: "Blackman's sum of three cosines."
def block_diag(inputs: Any, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'A matrix with these matrices, or rows, along its diagonal.'
def bmm(x: Tensor, y: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`matmul` of two equally long batches of matrices.'
bool: Any
def broadcast_shape(x_shape: Any, y_shape: Any, **aliases: Any) -> builtins.list[builtins.int]: 'The shape that two broadcast to.'
def broadcast_shapes(*shapes: Any, **aliases: Any) -> builtins.list[builtins.int]: 'The shape that these broadcast to. -1 is an unknown size.'
def broadcast_tensors(input: Any, name: builtins.str | None = None, **aliases: Any) -> builtins.list[Tensor]: 'Each tensor, expanded to the shape that all broadcast to.'
def broadcast_to(x: Tensor, shape: Any, *more: Any, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'A copy, broadcast to `shape`. There, -1 keeps the size of `x`.'
def bucketize(x: Tensor, sorted_sequence: Tensor, out_int32: builtins.bool = False, right: builtins.bool = False, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`searchsorted` in one vector of boundaries.'
def cartesian_prod(x: Any, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'A row for each way to take one element of every vector. A single vector is returned as it is.'
def cast(x: Tensor, dtype: Any, **aliases: Any) -> Tensor: '`x` in another type, or itself if it already has that one.'
def cast_(x: Tensor, dtype: Any) -> Tensor: '`cast`, written to `x`, which is returned.'
def cat(x: Any, axis: Any = 0, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'Join tensors along an axis that they have. One with no axes counts as a vector.'
def cauchy_(x: Tensor, loc: Any = 0, scale: Any = 1, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'Fill `x` from the Cauchy distribution.'
def cdist(x: Tensor, y: Tensor, p: builtins.float = 2.0, compute_mode: builtins.str = 'use_mm_for_euclid_dist_if_necessary', name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The distance of each row of `x` from each of `y`. For p=2 and many rows, it comes from a product in float64.'
cdouble: Any
def ceil(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'Round up.'
def ceil_(x: Tensor, name: builtins.str | None = None) -> Tensor: '`ceil`, written to `x`, which is returned.'
cfloat: Any
def check_shape(shape: Any, op_name: builtins.str, expected_shape_type: Any = ..., expected_element_type: Any = ..., expected_tensor_dtype: Any = ('int32', 'int64')) -> None: 'Raise TypeError unless `shape` is a list or tuple of sizes, or an integer tensor.'
def cholesky(x: Tensor, upper: builtins.bool = False, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The lower triangular L for which `x == L @ L.T`, or with `upper` its transpose.'
def cholesky_inverse(x: Tensor, upper: builtins.bool = False, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The inverse of the matrix whose `cholesky` factor is `x`.'
def cholesky_solve(x: Tensor, y: Tensor, upper: builtins.bool = False, name: builtins.str | None = None, **aliases: Any) -> Tensor: '`solve(A, x)`, given the `cholesky` factor `y` of A.'
def chunk(x: Tensor, chunks: builtins.int, axis: Any = 0, name: builtins.str | None = None, **aliases: Any) -> builtins.list[Tensor]: '`split` into equal parts.'
def clamp(x: Tensor, min: Any = None, max: Any = None, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`x` held between bounds, which may be numbers, tensors or None.'
def clamp_(x: Tensor, min: Any = None, max: Any = None, name: builtins.str | None = None) -> Tensor: '`clip`, written to `x`, which is returned.'
def clear_async_save_task_queue() -> None: 'Wait for every `async_save`, and raise the error of one that failed.'
def clip(x: Tensor, min: Any = None, max: Any = None, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`x` held between bounds, which may be numbers, tensors or None.'
def clip_(x: Tensor, min: Any = None, max: Any = None, name: builtins.str | None = None) -> Tensor: '`clip`, written to `x`, which is returned.'
def clone(x: Tensor, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'A copy, through which gradients flow.'
def column_stack(x: Any, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'Join along axis 1, with vectors as columns.'
def combinations(x: Tensor, r: builtins.int = 2, with_replacement: builtins.bool = False, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'A row for each way to choose `r` elements of a vector, in the order of `itertools`.'
def complex(real: Tensor, imag: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`real + imag * 1j`.'
complex128: Any
complex64: Any
def concat(x: Any, axis: Any = 0, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'Join tensors along an axis that they have. One with no axes counts as a vector.'
def concatenate(x: Any, axis: Any = 0, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'Join tensors along an axis that they have. One with no axes counts as a vector.'
def cond(x: Tensor, p: Any = None, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The condition number in a `matrix_norm`, by default the 2-norm.'
def conj(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The complex conjugate.'
def conv1d(x: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Any = 1, padding: Any = 0, dilation: Any = 1, groups: builtins.int = 1, data_format: builtins.str = 'NCL', name: builtins.str | None = None, **aliases: Any) -> Tensor: 'Cross-correlate `x` with `weight` [out, in / groups, *window].'
def conv2d(x: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Any = 1, padding: Any = 0, dilation: Any = 1, groups: builtins.int = 1, data_format: builtins.str = 'NCHW', name: builtins.str | None = None, **aliases: Any) -> Tensor: 'Cross-correlate `x` with `weight` [out, in / groups, *window].'
def conv3d(x: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Any = 1, padding: Any = 0, dilation: Any = 1, groups: builtins.int = 1, data_format: builtins.str = 'NCDHW', name: builtins.str | None = None, **aliases: Any) -> Tensor: 'Cross-correlate `x` with `weight` [out, in / groups, *window].'
def copysign(x: Tensor, y: Any, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The magnitude of `x` with the sign of `y`.'
def copysign_(x: Tensor, y: Any, name: builtins.str | None = None) -> Tensor: '`copysign`, written to `x`, which is returned.'
core: Any
def corrcoef(x: Tensor, rowvar: builtins.bool = True, name: builtins.str | None = None, **aliases: Any) -> Tensor: "Pearson's correlations of the rows, or columns."
def cos(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The cosine of radians.'
def cos_(x: Tensor, name: builtins.str | None = None) -> Tensor: '`cos`, written to `x`, which is returned.'
def cosh(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The hyperbolic cosine.'
def cosh_(x: Tensor, name: builtins.str | None = None) -> Tensor: '`cosh`, written to `x`, which is returned.'
def count_nonzero(x: Tensor, axis: Any = None, keepdim: builtins.bool = False, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'How many elements are not zero.'
def cov(x: Tensor, rowvar: builtins.bool = True, ddof: builtins.bool = True, fweights: Tensor | None = None, aweights: Tensor | None = None, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The covariances of the rows, or columns. Each observation comes `fweights` times and counts `aweights`.'
def create_parameter(shape: Any, dtype: Any, name: builtins.str | None = None, attr: Any = None, is_bias: builtins.bool = False, default_initializer: Any = None) -> Tensor: 'A trainable tensor outside any layer.'
def create_tensor(dtype: Any, name: builtins.str | None = None, persistable: builtins.bool = False, **aliases: Any) -> Tensor: 'An empty tensor, for `assign` to fill.'
def crop(x: Tensor, shape: Any = None, offsets: Any = None, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'A copy of the box of `shape` that starts at `offsets`. A size of -1 reaches the end.'
def cross(x: Tensor, y: Tensor, axis: builtins.int | None = 9, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The cross product along `axis`. The default, 9, means the first axis of size 3.'
def cummax(x: Tensor, axis: Any = None, dtype: Any = 'int64', name: builtins.str | None = None, **aliases: Any) -> builtins.tuple[Tensor, Tensor]: 'The largest element so far, and its position in `dtype`.'
def cummin(x: Tensor, axis: Any = None, dtype: Any = 'int64', name: builtins.str | None = None, **aliases: Any) -> builtins.tuple[Tensor, Tensor]: 'The smallest element so far, and its position in `dtype`.'
def cumprod(x: Tensor, dim: Any = None, dtype: Any = None, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The running product.'
def cumprod_(x: Tensor, dim: Any = None, dtype: Any = None, name: builtins.str | None = None) -> Tensor: '`cumprod`, written to `x`, which is returned.'
def cumsum(x: Tensor, axis: Any = None, dtype: Any = None, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The running sum. Bools and integers give int64 unless `dtype` is given.'
def cumsum_(x: Tensor, axis: Any = None, dtype: Any = None, name: builtins.str | None = None) -> Tensor: '`cumsum`, written to `x`, which is returned.'
def cumulative_trapezoid(y: Tensor, x: Tensor | None = None, dx: Any = None, axis: builtins.int = -1, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The running `trapezoid`.'
def deg2rad(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'Degrees as radians.'
def det(x: Tensor, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The determinant.'
from paddle.device import device_guard as device_guard
def diag(x: Tensor, offset: builtins.int = 0, padding_value: builtins.float = 0, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'A diagonal of a matrix, or the matrix that has a vector on that diagonal and `padding_value` elsewhere.'
def diag_embed(input: Tensor, offset: builtins.int = 0, dim1: builtins.int = -2, dim2: builtins.int = -1, **aliases: Any) -> Tensor: 'Matrices over the axes `dim1` and `dim2` that have the last axis of `input` on a diagonal.'
def diagflat(x: Tensor, offset: builtins.int = 0, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The matrix that has all the elements of `x` on a diagonal.'
def diagonal(x: Tensor, offset: builtins.int = 0, axis1: builtins.int = 0, axis2: builtins.int = 1, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'A view of a diagonal of the matrices over two axes, as a new last axis.'
def diagonal_scatter(x: Tensor, y: Tensor, offset: builtins.int = 0, axis1: builtins.int = 0, axis2: builtins.int = 1, name: builtins.str | None = None, **aliases: Any) -> Tensor: '`x` with `y` where `diagonal` would read.'
def diff(x: Tensor, n: builtins.int = 1, axis: builtins.int = -1, prepend: Tensor | None = None, append: Tensor | None = None, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The differences of neighbours, taken `n` times, after joining `prepend` and `append` on.'
def digamma(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The derivative of `lgamma`.'
def digamma_(x: Tensor, name: builtins.str | None = None) -> Tensor: '`digamma`, written to `x`, which is returned.'
def disable_compat() -> None: 'Undo `enable_compat`, for the imports that follow.'
def disable_signal_handler() -> None: 'Paddle installs handlers for fatal signals, which this removes. yuloh installs none.'
def disable_static(place: Any = None) -> None: 'From now on run ops as they are called, on `place` if one is given.'
def dist(x: Tensor, y: Tensor, p: builtins.float = 2, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The `vector_norm` of `x - y`.'
def div(x: Tensor, y: Any, name: builtins.str | None = None, *, rounding_mode: builtins.str | None = None, out: Tensor | None = None, **aliases: Any) -> Tensor: '`x / y`, a float for integers too, or that rounded toward zero ("trunc") or down ("floor") in their own type.'
def div_(x: Tensor, y: Any, name: builtins.str | None = None, *, rounding_mode: builtins.str | None = None) -> Tensor: '`divide`, written to `x`, which is returned.'
def divide(x: Tensor, y: Any, name: builtins.str | None = None, *, rounding_mode: builtins.str | None = None, out: Tensor | None = None, **aliases: Any) -> Tensor: '`x / y`, a float for integers too, or that rounded toward zero ("trunc") or down ("floor") in their own type.'
def divide_(x: Tensor, y: Any, name: builtins.str | None = None, *, rounding_mode: builtins.str | None = None) -> Tensor: '`divide`, written to `x`, which is returned.'
def dot(x: Tensor, y: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The dot product of two vectors, or of each pair of rows of two matrices.'
double: Any
def dsplit(x: Tensor, num_or_indices: Any, name: builtins.str | None = None, **aliases: Any) -> builtins.list[Tensor]: '`tensor_split` along axis 2.'
def dstack(x: Any, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'Join along axis 2, after `atleast_3d`.'
dtype: Any
e: Any
def eig(x: Tensor, name: builtins.str | None = None, **aliases: Any) -> builtins.tuple[Tensor, Tensor]: 'The eigenvalues, and the eigenvectors as columns, both complex.'
def eigh(x: Tensor, UPLO: builtins.str = 'L', name: builtins.str | None = None, **aliases: Any) -> builtins.tuple[Tensor, Tensor]: 'The ascending eigenvalues of a Hermitian matrix, read from one triangle, and its eigenvectors as columns.'
def eigvals(x: Tensor, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The eigenvalues of `eig`.'
def eigvalsh(x: Tensor, UPLO: builtins.str = 'L', name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The eigenvalues of `eigh`.'
def einsum(equation: builtins.str, *operands: Tensor, **aliases: Any) -> Tensor: 'Einstein summation. With no "->", the result has the ellipsis and then the letters that come once, sorted.'
def empty(shape: Any, *more: Any, dtype: Any = None, name: builtins.str | None = None, out: Tensor | None = None, device: Any = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool = False, **aliases: Any) -> Tensor: "A tensor to be overwritten. It holds zeros, though Paddle's may not."
def empty_like(x: Tensor, dtype: Any = None, name: builtins.str | None = None, *, device: Any = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool = False, **aliases: Any) -> Tensor: '`empty` in the shape of `x`, and by default in its type and place.'
def enable_compat(*, scope: Any = None, blocked_modules: Any = None, backend: builtins.str = 'torch', silent: builtins.bool = False) -> None: 'Make the statement `import torch` give Paddle: in the packages of `scope`, or in all, but for `blocked_modules`.'
from paddle.autograd.grad_mode import enable_grad as enable_grad
def enable_static() -> None: 'From now on, in every thread, add ops to the default main program instead of running them.'
def eq(x: Tensor, y: Any, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`x == y`.'
def equal(x: Tensor, y: Any, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`x == y`.'
def equal_(x: Tensor, y: Any, name: builtins.str | None = None) -> Tensor: '`equal`, written to `x`, which is returned.'
def equal_all(x: Tensor, y: Tensor, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'Whether the shapes and all the elements are equal.'
def erf(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The error function.'
def erf_(x: Tensor, name: builtins.str | None = None) -> Tensor: '`erf`, written to `x`, which is returned.'
def erfinv(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The inverse of `erf`.'
def erfinv_(x: Tensor, name: builtins.str | None = None) -> Tensor: '`erfinv`, written to `x`, which is returned.'
def exp(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'e to the power of `x`.'
def exp_(x: Tensor, name: builtins.str | None = None) -> Tensor: '`exp`, written to `x`, which is returned.'
def expand(x: Tensor, shape: Any, *more: Any, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'A copy, broadcast to `shape`. There, -1 keeps the size of `x`.'
def expand_as(x: Tensor, y: Tensor, name: builtins.str | None = None, **aliases: Any) -> Tensor: '`expand` to the shape of `y`.'
def expm1(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`exp(x) - 1`, accurate near 0.'
def expm1_(x: Tensor, name: builtins.str | None = None) -> Tensor: '`expm1`, written to `x`, which is returned.'
def exponential_(x: Tensor, lam: builtins.float = 1.0, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'Fill `x` from the exponential distribution with rate `lam`.'
def eye(num_rows: Any, num_columns: Any = None, dtype: Any = None, name: builtins.str | None = None, *, out: Tensor | None = None, device: Any = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool = False, **aliases: Any) -> Tensor: 'Ones on the diagonal and zeros elsewhere.'
def fill_(x: Tensor, value: Any, **aliases: Any) -> Tensor: 'Write a number to every element.'
def fill_constant(shape: Any, dtype: Any, value: Any, force_cpu: builtins.bool = False, out: Tensor | None = None, name: builtins.str | None = None, **aliases: Any) -> Tensor: '`full`, under its older name.'
def fill_diagonal_(x: Tensor, value: builtins.float, offset: builtins.int = 0, wrap: builtins.bool = False, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'Write `value` along the diagonal. With `wrap`, that of a tall matrix starts again after an empty row.'
def fill_diagonal_tensor(x: Tensor, y: Tensor, offset: builtins.int = 0, dim1: builtins.int = 0, dim2: builtins.int = 1, name: builtins.str | None = None, **aliases: Any) -> Tensor: '`diagonal_scatter`.'
def fill_diagonal_tensor_(x: Tensor, y: Tensor, offset: builtins.int = 0, dim1: builtins.int = 0, dim2: builtins.int = 1, name: builtins.str | None = None) -> Tensor: '`fill_diagonal_tensor`, written to `x`, which is returned.'
from paddle.framework.dtype import finfo as finfo
def flatten(x: Tensor, start_axis: builtins.int = 0, stop_axis: builtins.int = -1, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'A view with the axes from `start_axis` to `stop_axis`, both included, merged into one.'
def flatten_(x: Tensor, start_axis: builtins.int = 0, stop_axis: builtins.int = -1, name: builtins.str | None = None) -> Tensor: '`flatten`, written to `x`, which is returned.'
def flip(x: Tensor, axis: Any, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'A copy with the order along each of the axes reversed.'
float: Any
float16: Any
float32: Any
float64: Any
float8_e4m3fn: Any
float8_e5m2: Any
def floor(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'Round down.'
def floor_(x: Tensor, name: builtins.str | None = None) -> Tensor: '`floor`, written to `x`, which is returned.'
def floor_divide(x: Tensor, y: Any, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`x // y`: the quotient, rounded down.'
def floor_divide_(x: Tensor, y: Any, name: builtins.str | None = None) -> Tensor: '`floor_divide`, written to `x`, which is returned.'
def floor_mod(x: Tensor, y: Any, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`x % y`, which has the sign of `y`.'
def floor_mod_(x: Tensor, y: Any, name: builtins.str | None = None) -> Tensor: '`remainder`, written to `x`, which is returned.'
def flops(net: Any, input_size: Any, custom_ops: Any = None, print_detail: builtins.bool = False) -> builtins.int: 'The operations of the innermost layers, for one input of `input_size`. Kinds with no rule count 0, and are named.'
def fmax(x: Tensor, y: Any, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The larger of each pair, passing over NaN.'
def fmin(x: Tensor, y: Any, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The smaller of each pair, passing over NaN.'
def frac(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'What follows the point, with the sign of `x`.'
def frac_(x: Tensor, name: builtins.str | None = None) -> Tensor: '`frac`, written to `x`, which is returned.'
def frexp(x: Tensor, name: builtins.str | None = None, **aliases: Any) -> builtins.tuple[Tensor, Tensor]: 'The mantissa, with a magnitude in [0.5, 1), and the exponent, for which `x == mantissa * 2 ** exponent`.'
def from_dlpack(dlpack: Any, *, device: Any = None, copy: builtins.bool | None = None) -> Tensor: 'A tensor on the memory of a capsule, or of an object with `__dlpack__`.'
def from_numpy(ndarray: Any, **aliases: Any) -> Tensor: "A tensor on the array's own memory, if that is writable and row-major, and otherwise on a copy."
def full(shape: Any, fill_value: Any, dtype: Any = None, name: builtins.str | None = None, *, out: Tensor | None = None, device: Any = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool = False, **aliases: Any) -> Tensor: '`fill_value` everywhere. Any real number gives the default float type, unless `dtype` says otherwise.'
def full_like(x: Tensor, fill_value: Any, dtype: Any = None, name: builtins.str | None = None, *, device: Any = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool = False, **aliases: Any) -> Tensor: '`full` in the shape of `x`, and by default in its type and place.'
def gammainc(x: Tensor, y: Any, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The regularized lower incomplete gamma function of shape `x`, up to `y`.'
def gammainc_(x: Tensor, y: Any, name: builtins.str | None = None) -> Tensor: '`gammainc`, written to `x`, which is returned.'
def gammaincc(x: Tensor, y: Any, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`1 - gammainc(x, y)`.'
def gammaincc_(x: Tensor, y: Any, name: builtins.str | None = None) -> Tensor: '`gammaincc`, written to `x`, which is returned.'
def gammaln(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: "The logarithm of the gamma function's magnitude."
def gammaln_(x: Tensor, name: builtins.str | None = None) -> Tensor: '`gammaln`, written to `x`, which is returned.'
def gather(x: Tensor, index: Any, axis: Any = None, name: builtins.str | None = None, out: Tensor | None = None, *, dim: builtins.int | None = None, **aliases: Any) -> Tensor: 'The slices along `axis`, by default 0, that a vector names. `gather(x, dim, index)` is `take_along_axis`.'
def gather_nd(x: Tensor, index: Tensor, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The parts of `x` at the coordinates that the last axis of `index` holds.'
def gaussian(shape: Any, mean: Any = 0.0, std: builtins.float = 1.0, seed: builtins.int = 0, dtype: Any = None, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'Normal, with a fixed mean and standard deviation.'
def gaussian_(x: Tensor, mean: Any = 0.0, std: builtins.float = 1.0, seed: builtins.int = 0, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'Fill `x` from `gaussian`.'
def gcd(x: Tensor, y: Any, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The greatest common divisor.'
def gcd_(x: Tensor, y: Any, name: builtins.str | None = None) -> Tensor: '`gcd`, written to `x`, which is returned.'
def ge(x: Tensor, y: Any, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`x >= y`.'
def geometric_(x: Tensor, probs: Any, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'Fill `x` with `log(u) / log(1 - probs)` for uniform `u`. As in Paddle, that is not rounded to a count.'
def ger(x: Tensor, y: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'Each element of `x` times each of `y`, as a matrix.'
def get_autocast_cpu_dtype(device_type: builtins.str | None = None) -> builtins.str: ...
def get_autocast_dtype(device_type: builtins.str | None = None) -> builtins.str: ...
def get_autocast_gpu_dtype(device_type: builtins.str | None = None) -> builtins.str: ...
def get_cuda_rng_state() -> Any: 'One state for each GPU. They are all that of the one generator.'
def get_cudnn_version() -> builtins.int | None: 'The version of cuDNN that the `gpu` plug-in reports, or None.'
def get_default_device() -> Any: ...
def get_default_dtype() -> builtins.str: ...
def get_device(input: Any = None) -> Any: 'The name of the current device; or, for a tensor, the number of its device, which is -1 for the CPU.'
def get_device_module(device: Any = None) -> Any: '`paddle.cuda` for a GPU, and otherwise this module.'
def get_flags(flags: Any) -> Any: 'The values of one flag or several, by name.'
def get_rng_state(device: Any = None) -> Any: ...
def grad(outputs: Any, inputs: Any, grad_outputs: Any = None, retain_graph: builtins.bool | None = None, create_graph: builtins.bool = False, only_inputs: builtins.bool = True, allow_unused: builtins.bool = False, no_grad_vars: Any = None, *, dump_backward_graph_path: builtins.str | None = None) -> builtins.list[Any]: 'The gradient of `outputs` for each of `inputs`. With `create_graph`, it can be differentiated in turn.'
def greater(x: Tensor, y: Any, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`x > y`.'
def greater_equal(x: Tensor, y: Any, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`x >= y`.'
def greater_equal_(x: Tensor, y: Any, name: builtins.str | None = None) -> Tensor: '`greater_equal`, written to `x`, which is returned.'
def greater_than(x: Tensor, y: Any, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`x > y`.'
def greater_than_(x: Tensor, y: Any, name: builtins.str | None = None) -> Tensor: '`greater_than`, written to `x`, which is returned.'
def group_norm(x: Tensor, num_groups: builtins.int, epsilon: builtins.float = 1e-05, weight: Tensor | None = None, bias: Tensor | None = None, data_format: builtins.str = 'NCHW', name: builtins.str | None = None, **aliases: Any) -> Tensor: "Normalize each sample's channels in `num_groups` groups."
def gt(x: Tensor, y: Any, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`x > y`.'
half: Any
def hamming_window(window_length: builtins.int, periodic: builtins.bool = True, alpha: builtins.float = 0.54, beta: builtins.float = 0.46, *, dtype: Any = 'float32', layout: None = None, device: Any = None, pin_memory: builtins.bool = False, requires_grad: builtins.bool = False, **aliases: Any) -> Tensor: 'A cosine of amplitude `beta`, raised by `alpha`.'
def hann_window(window_length: builtins.int, periodic: builtins.bool = True, *, dtype: Any = 'float32', layout: None = None, device: Any = None, pin_memory: builtins.bool = False, requires_grad: builtins.bool = False, **aliases: Any) -> Tensor: 'A raised cosine.'
def heaviside(x: Tensor, y: Any, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '0 where `x` is negative, 1 where it is positive, and `y` where it is 0.'
def histogram(input: Tensor, bins: builtins.int = 100, min: builtins.float = 0.0, max: builtins.float = 0.0, weight: Tensor | None = None, density: builtins.bool = False, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'How many elements are in each of `bins` equal bins: int64, or float32 with `weight` or `density`.'
def histogram_bin_edges(input: Tensor, bins: builtins.int = 100, min: builtins.float = 0.0, max: builtins.float = 0.0, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The `bins + 1` edges of equal bins over [min, max], or over the range of the data if both are 0.'
def histogramdd(x: Tensor, bins: Any = 10, ranges: Any = None, density: builtins.bool = False, weights: Tensor | None = None, name: builtins.str | None = None, **aliases: Any) -> builtins.tuple[Tensor, builtins.list[Tensor]]: 'The histogram of points whose coordinates are the last axis, and its edges.'
def householder_product(x: Tensor, tau: Tensor, name: builtins.str | None = None, **aliases: Any) -> Tensor: "The first columns of the product of Householder reflections, given as LAPACK's `geqrf` leaves them."
def hsplit(x: Tensor, num_or_indices: Any, name: builtins.str | None = None, **aliases: Any) -> builtins.list[Tensor]: '`tensor_split` along axis 1, or along a vector.'
def hstack(x: Any, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'Join along axis 1, or vectors end to end.'
def hypot(x: Tensor, y: Any, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`sqrt(x * x + y * y)`, without overflow on the way.'
def hypot_(x: Tensor, y: Any, name: builtins.str | None = None) -> Tensor: '`hypot`, written to `x`, which is returned.'
def i0(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The modified Bessel function of the first kind and order 0.'
def i0_(x: Tensor, name: builtins.str | None = None) -> Tensor: '`i0`, written to `x`, which is returned.'
def i0e(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`i0(x) * exp(-abs(x))`.'
def i1(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The modified Bessel function of the first kind and order 1.'
def i1e(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`i1(x) * exp(-abs(x))`.'
from paddle.framework.dtype import iinfo as iinfo
def imag(x: Tensor, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The imaginary parts.'
def in_dynamic_mode() -> builtins.bool: 'Whether ops run as they are called, rather than being recorded into a graph.'
def increment(x: Tensor, value: builtins.float = 1.0, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'Add `value` to a tensor of one element, in place.'
def index_add(x: Tensor, index: Any, axis: Any, value: Tensor, alpha: builtins.float = 1, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`x` with `alpha * value` added to the slices that `index_select` would read.'
def index_add_(x: Tensor, index: Any, axis: Any, value: Tensor, alpha: builtins.float = 1, name: builtins.str | None = None) -> Tensor: '`index_add`, written to `x`, which is returned.'
def index_fill(x: Tensor, index: Any, axis: Any, value: Any, name: builtins.str | None = None, **aliases: Any) -> Tensor: '`x` with `value` throughout the slices that `index_select` would read.'
def index_fill_(x: Tensor, index: Any, axis: Any, value: Any, name: builtins.str | None = None) -> Tensor: '`index_fill`, written to `x`, which is returned.'
def index_put(x: Tensor, indices: Any, value: Tensor, accumulate: builtins.bool = False, name: builtins.str | None = None, **aliases: Any) -> Tensor: '`x` with `value` assigned to `x[indices]`, or added there.'
def index_put_(x: Tensor, indices: Any, value: Tensor, accumulate: builtins.bool = False, name: builtins.str | None = None) -> Tensor: '`index_put`, written to `x`, which is returned.'
def index_sample(x: Tensor, index: Tensor, **aliases: Any) -> Tensor: 'From each row of a matrix, the elements that the same row of `index` names.'
def index_select(x: Tensor, index: Any, axis: Any = 0, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: "The slices along `axis` that a vector names. PyTorch's order, `(x, dim, index)`, works too."
inf: Any
def inner(x: Tensor, y: Tensor, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The dot product of each vector along the last axis of `x` with each of `y`.'
int: Any
int16: Any
int32: Any
int64: Any
int8: Any
def inverse(x: Tensor, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The inverse. A singular matrix is an error.'
def is_autocast_enabled(device_type: builtins.str | None = None) -> builtins.bool: ...
def is_compiled_with_cinn() -> builtins.bool: ...
def is_compiled_with_cuda() -> builtins.bool: ...
def is_compiled_with_custom_device(device_type: builtins.str) -> builtins.bool: ...
def is_compiled_with_distribute() -> builtins.bool: ...
def is_compiled_with_ipu() -> builtins.bool: ...
def is_compiled_with_rocm() -> builtins.bool: ...
def is_compiled_with_xpu() -> builtins.bool: ...
def is_complex(x: Tensor, **aliases: Any) -> builtins.bool: 'Whether the type is complex.'
def is_empty(x: Tensor, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'Whether there are no elements.'
def is_floating_point(x: Tensor, **aliases: Any) -> builtins.bool: 'Whether the type is a real floating-point one.'
def is_grad_enabled() -> builtins.bool: ...
def is_integer(x: Tensor, **aliases: Any) -> builtins.bool: 'Whether the type is an integer one.'
def is_tensor(x: Any, **aliases: Any) -> builtins.bool: 'Whether `x` is a tensor.'
def isclose(x: Tensor, y: Tensor, rtol: builtins.float = 1e-05, atol: builtins.float = 1e-08, equal_nan: builtins.bool = False, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'Whether `abs(x - y) <= atol + rtol * abs(y)`. An infinity is close only to itself.'
def isfinite(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'Whether each element is neither infinite nor NaN.'
def isin(x: Tensor, test_x: Tensor, assume_unique: builtins.bool = False, invert: builtins.bool = False, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'Whether each element of `x` is among those of `test_x`.'
def isinf(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'Whether each element is infinite.'
def isnan(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'Whether each element is NaN.'
def isneginf(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'Whether each element is minus infinity.'
def isposinf(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'Whether each element is plus infinity.'
def isreal(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'Whether each imaginary part is 0.'
def kaiser_window(window_length: builtins.int, periodic: builtins.bool = True, beta: builtins.float = 12.0, *, dtype: Any = 'float32', layout: None = None, device: Any = None, pin_memory: builtins.bool = False, requires_grad: builtins.bool = False, **aliases: Any) -> Tensor: "Kaiser's window, which a larger `beta` makes narrower."
def kron(x: Tensor, y: Tensor, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The Kronecker product: a block `x[i, j] * y` for each element of `x`.'
def kthvalue(x: Tensor, k: builtins.int, axis: builtins.int | None = None, keepdim: builtins.bool = False, name: builtins.str | None = None, **aliases: Any) -> builtins.tuple[Tensor, ...]: 'The `k`th smallest element, counted from 1, along `axis`, by default the last, and its position.'
def layer_norm(x: Tensor, normalized_shape: Any, weight: Tensor | None = None, bias: Tensor | None = None, epsilon: builtins.float = 1e-05, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'Normalize over the last axes, whose sizes are `normalized_shape`.'
def lcm(x: Tensor, y: Any, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The least common multiple.'
def lcm_(x: Tensor, y: Any, name: builtins.str | None = None) -> Tensor: '`lcm`, written to `x`, which is returned.'
def ldexp(x: Tensor, y: Any, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`x * 2 ** y`.'
def ldexp_(x: Tensor, y: Any, name: builtins.str | None = None) -> Tensor: '`ldexp`, written to `x`, which is returned.'
def le(x: Tensor, y: Any, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`x <= y`.'
def lerp(x: Tensor, y: Tensor, weight: Any, name: builtins.str | None = None, **aliases: Any) -> Tensor: '`x + weight * (y - x)`.'
def lerp_(x: Tensor, y: Tensor, weight: Any, name: builtins.str | None = None) -> Tensor: '`lerp`, written to `x`, which is returned.'
def less(x: Tensor, y: Any, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`x < y`.'
def less_(x: Tensor, y: Any, name: builtins.str | None = None) -> Tensor: '`less_than`, written to `x`, which is returned.'
def less_equal(x: Tensor, y: Any, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`x <= y`.'
def less_equal_(x: Tensor, y: Any, name: builtins.str | None = None) -> Tensor: '`less_equal`, written to `x`, which is returned.'
def less_than(x: Tensor, y: Any, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`x < y`.'
def less_than_(x: Tensor, y: Any, name: builtins.str | None = None) -> Tensor: '`less_than`, written to `x`, which is returned.'
def lgamma(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: "The logarithm of the gamma function's magnitude."
def lgamma_(x: Tensor, name: builtins.str | None = None) -> Tensor: '`lgamma`, written to `x`, which is returned.'
def linspace(start: Any, stop: Any, num: Any, dtype: Any = None, name: builtins.str | None = None, *, out: Tensor | None = None, device: Any = None, requires_grad: builtins.bool = False, **aliases: Any) -> Tensor: '`num` evenly spaced values, with both ends.'
def load(path: Any, **configs: Any) -> Any: 'Read what `save` wrote; or the weights of an exported model, from its prefix or folder.'
def log(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The natural logarithm.'
def log10(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The logarithm to base 10.'
def log10_(x: Tensor, name: builtins.str | None = None) -> Tensor: '`log10`, written to `x`, which is returned.'
def log1p(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`log(1 + x)`, accurate near 0.'
def log1p_(x: Tensor, name: builtins.str | None = None) -> Tensor: '`log1p`, written to `x`, which is returned.'
def log2(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The logarithm to base 2.'
def log2_(x: Tensor, name: builtins.str | None = None) -> Tensor: '`log2`, written to `x`, which is returned.'
def log_(x: Tensor, name: builtins.str | None = None) -> Tensor: '`log`, written to `x`, which is returned.'
def log_normal(mean: Any = 1.0, std: Any = 2.0, shape: Any = None, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The `exp` of `normal`.'
def log_normal_(x: Tensor, mean: builtins.float = 1.0, std: builtins.float = 2.0, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'Fill `x` from `log_normal`.'
def logaddexp(x: Tensor, y: Any, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`log(exp(x) + exp(y))`, without overflow on the way.'
def logcumsumexp(x: Tensor, axis: Any = None, dtype: Any = None, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The running `logsumexp`.'
def logical_and(x: Tensor, y: Any, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'Whether both are not zero.'
def logical_and_(x: Tensor, y: Any, name: builtins.str | None = None) -> Tensor: '`logical_and`, written to `x`, which is returned.'
def logical_not(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'Whether each element is zero.'
def logical_not_(x: Tensor, name: builtins.str | None = None) -> Tensor: '`logical_not`, written to `x`, which is returned.'
def logical_or(x: Tensor, y: Any, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'Whether either is not zero.'
def logical_or_(x: Tensor, y: Any, name: builtins.str | None = None) -> Tensor: '`logical_or`, written to `x`, which is returned.'
def logical_xor(x: Tensor, y: Any, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'Whether exactly one is not zero.'
def logical_xor_(x: Tensor, y: Any, name: builtins.str | None = None) -> Tensor: '`logical_xor`, written to `x`, which is returned.'
def logit(x: Tensor, eps: builtins.float | None = None, name: builtins.str | None = None, **aliases: Any) -> Tensor: '`log(x / (1 - x))`, after clipping to [eps, 1 - eps] if `eps` is given.'
def logit_(x: Tensor, eps: builtins.float | None = None, name: builtins.str | None = None) -> Tensor: '`logit`, written to `x`, which is returned.'
def logspace(start: Any, stop: Any, num: Any, base: Any = 10.0, dtype: Any = None, name: builtins.str | None = None, **aliases: Any) -> Tensor: '`base` to the power of `linspace(start, stop, num)`.'
def logsumexp(x: Tensor, axis: Any = None, keepdim: builtins.bool = False, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`log(sum(exp(x)))`, without overflow on the way.'
long: Any
def lstsq(x: Tensor, y: Tensor, rcond: builtins.float | None = None, driver: builtins.str | None = None, name: builtins.str | None = None, **aliases: Any) -> builtins.tuple[Tensor, Tensor, Tensor, Tensor]: 'The least-squares solution of least norm, its squared residuals, the rank, and the singular values.'
def lt(x: Tensor, y: Any, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`x < y`.'
def lu(x: Tensor, pivot: builtins.bool = True, get_infos: builtins.bool = False, name: builtins.str | None = None, **aliases: Any) -> builtins.tuple[Tensor, ...]: 'L and U in one matrix, and the rows exchanged, from 1. `get_infos` adds the first zero pivot, from 1, or 0.'
def lu_solve(b: Tensor, lu: Tensor, pivots: Tensor, trans: builtins.str = 'N', name: builtins.str | None = None, **aliases: Any) -> Tensor: '`solve(A, b)` from the results of `lu(A)`; with "T", for the transpose of A, and with "C", its adjoint.'
def lu_unpack(x: Tensor, y: Tensor, unpack_ludata: builtins.bool = True, unpack_pivots: builtins.bool = True, name: builtins.str | None = None, **aliases: Any) -> builtins.tuple[Any, Any, Any]: 'P, L and U, from the factors and pivots of `lu`. What is not asked for is None.'
def manual_seed(seed: builtins.int) -> Any: 'Make the random numbers that follow repeatable. On the CPU, most are those that Paddle draws.'
def masked_fill(x: Tensor, mask: Tensor, value: Any, name: builtins.str | None = None, **aliases: Any) -> Tensor: '`x` with `value` where `mask` holds.'
def masked_fill_(x: Tensor, mask: Tensor, value: Any, name: builtins.str | None = None) -> Tensor: '`masked_fill`, written to `x`, which is returned.'
def masked_scatter(x: Tensor, mask: Tensor, value: Tensor, name: builtins.str | None = None, **aliases: Any) -> Tensor: '`x` with the elements of `value`, in order, where `mask` holds.'
def masked_scatter_(x: Tensor, mask: Tensor, value: Tensor, name: builtins.str | None = None) -> Tensor: '`masked_scatter`, written to `x`, which is returned.'
def masked_select(x: Tensor, mask: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The elements at which `mask` holds, as a vector.'
def matmul(x: Tensor, y: Tensor, transpose_x: builtins.bool = False, transpose_y: builtins.bool = False, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The matrix product over the last two axes, broadcast over the others. A vector is a row or column as needed.'
def matrix_exp(x: Tensor, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The matrix exponential.'
def matrix_norm(x: Tensor, p: Any = 'fro', axis: Any = (-2, -1), keepdim: builtins.bool = False, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'A norm over two axes: "fro", "nuc", or the largest (if negative, smallest) gain in the 1, 2 or infinity norm.'
def matrix_power(x: Tensor, n: builtins.int, name: builtins.str | None = None, **aliases: Any) -> Tensor: '`x` multiplied by itself `n` times, or its inverse `-n` times.'
def matrix_rank(x: Tensor, tol: Any = None, hermitian: builtins.bool = False, atol: Any = None, rtol: Any = None, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'How many singular values are above `atol` (or `tol`), and above `rtol` times the largest.'
def matrix_transpose(x: Tensor, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'A view with the last two axes exchanged.'
def max(x: Tensor, axis: Any = None, keepdim: builtins.bool = False, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The largest element. Each one that ties gets the whole gradient.'
def maximum(x: Tensor, y: Any, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The larger of each pair, or NaN if either is.'
def mean(x: Tensor, axis: Any = None, keepdim: builtins.bool = False, name: builtins.str | None = None, *, dtype: Any = None, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The mean, in the type of `x` unless `dtype` is given.'
def median(x: Tensor, axis: Any = None, keepdim: builtins.bool = False, mode: builtins.str = 'avg', name: builtins.str | None = None, *, out: Any = None, **aliases: Any) -> Any: 'The middle element. Of two, "avg" takes the mean, and "min" the lower, with its position if `axis` is given.'
def meshgrid(*args: Any, name: builtins.str | None = None, indexing: builtins.str | None = None, **aliases: Any) -> builtins.list[Tensor]: 'For each vector, its values spread over the grid that all of them span. "xy" exchanges the first two axes.'
def min(x: Tensor, axis: Any = None, keepdim: builtins.bool = False, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The smallest element. Each one that ties gets the whole gradient.'
def minimum(x: Tensor, y: Any, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The smaller of each pair, or NaN if either is.'
def mm(input: Tensor, mat2: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`matmul`.'
def mod(x: Tensor, y: Any, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`x % y`, which has the sign of `y`.'
def mod_(x: Tensor, y: Any, name: builtins.str | None = None) -> Tensor: '`remainder`, written to `x`, which is returned.'
def mode(x: Tensor, axis: builtins.int = -1, keepdim: builtins.bool = False, name: builtins.str | None = None, **aliases: Any) -> builtins.tuple[Tensor, ...]: 'The commonest element along `axis`, the smallest if several are, and its last position.'
def moveaxis(x: Tensor, source: Any, destination: Any, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'A view with the axes `source` at the positions `destination`, and the others in their order.'
def msort(input: Tensor, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`sort` along axis 0.'
def mul(x: Tensor, y: Any, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`x * y`.'
def mul_(x: Tensor, y: Any, name: builtins.str | None = None) -> Tensor: '`multiply`, written to `x`, which is returned.'
def multi_dot(x: Any, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The product of a chain of matrices, in the cheapest order. The first and last may be vectors.'
def multigammaln(x: Tensor, p: builtins.int, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The logarithm of the multivariate gamma function of dimension `p`.'
def multigammaln_(x: Tensor, p: builtins.int, name: builtins.str | None = None) -> Tensor: '`multigammaln`, written to `x`, which is returned.'
def multinomial(x: Tensor, num_samples: builtins.int = 1, replacement: builtins.bool = False, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'Positions in each row of `x`, drawn in proportion to the weights there.'
def multiplex(inputs: Any, index: Tensor, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'Row `i` of the result is that of `inputs[index[i]]`.'
def multiply(x: Tensor, y: Any, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`x * y`.'
def multiply_(x: Tensor, y: Any, name: builtins.str | None = None) -> Tensor: '`multiply`, written to `x`, which is returned.'
def mv(x: Tensor, vec: Tensor, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'A matrix times a vector.'
nan: Any
def nan_to_num(x: Tensor, nan: builtins.float = 0.0, posinf: builtins.float | None = None, neginf: builtins.float | None = None, name: builtins.str | None = None, **aliases: Any) -> Tensor: "`x` with NaN and the infinities replaced: these, by default, by the ends of the type's range."
def nan_to_num_(x: Tensor, nan: builtins.float = 0.0, posinf: builtins.float | None = None, neginf: builtins.float | None = None, name: builtins.str | None = None) -> Tensor: '`nan_to_num`, written to `x`, which is returned.'
def nanmean(x: Tensor, axis: Any = None, keepdim: builtins.bool = False, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The mean of the elements that are not NaN.'
def nanmedian(x: Tensor, axis: Any = None, keepdim: builtins.bool = False, mode: builtins.str = 'avg', name: builtins.str | None = None, **aliases: Any) -> Any: 'The `median` of the elements that are not NaN.'
def nanquantile(x: Tensor, q: Any, axis: Any = None, keepdim: builtins.bool = False, interpolation: builtins.str = 'linear', **aliases: Any) -> Tensor: 'The `quantile` of the elements that are not NaN.'
def nansum(x: Tensor, axis: Any = None, dtype: Any = None, keepdim: builtins.bool = False, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The sum of the elements that are not NaN.'
def narrow(input: Tensor, dim: builtins.int, start: Any, length: builtins.int, **aliases: Any) -> Tensor: 'A view of `length` positions from `start` along `dim`.'
def ne(x: Tensor, y: Any, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`x != y`.'
def neg(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`-x`.'
def neg_(x: Tensor, name: builtins.str | None = None) -> Tensor: '`neg`, written to `x`, which is returned.'
def negative(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`-x`.'
newaxis: Any
def nextafter(x: Tensor, y: Any, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The float next to `x` in the direction of `y`.'
from paddle.autograd.grad_mode import no_grad as no_grad
def nonzero(x: Tensor, as_tuple: builtins.bool = False, *, out: Tensor | None = None, **aliases: Any) -> Any: 'A row of coordinates for each element that is not zero, or with `as_tuple` a vector for each axis.'
def norm(x: Tensor, p: Any = None, axis: Any = None, keepdim: builtins.bool = False, out: Tensor | None = None, dtype: Any = None, name: builtins.str | None = None, **aliases: Any) -> Tensor: "`matrix_norm` if `axis` names two axes, and otherwise `vector_norm`. By default, the root of the squares' sum."
def normal(mean: Any = 0.0, std: Any = 1.0, shape: Any = None, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'Normal. If `mean` or `std` is a tensor, the result takes its shape and type, and `shape` is not needed.'
def normal_(x: Tensor, mean: Any = 0.0, std: builtins.float = 1.0, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'Fill `x` from `normal`.'
def not_equal(x: Tensor, y: Any, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`x != y`.'
def not_equal_(x: Tensor, y: Any, name: builtins.str | None = None) -> Tensor: '`not_equal`, written to `x`, which is returned.'
def numel(x: Tensor, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The number of elements, as an int64 tensor.'
def ones(shape: Any, *more: Any, dtype: Any = None, name: builtins.str | None = None, out: Tensor | None = None, device: Any = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool = False, **aliases: Any) -> Tensor: 'A tensor of ones.'
def ones_like(x: Tensor, dtype: Any = None, name: builtins.str | None = None, *, device: Any = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool = False, **aliases: Any) -> Tensor: '`ones` in the shape of `x`, and by default in its type and place.'
def ormqr(x: Tensor, tau: Tensor, y: Tensor, left: builtins.bool = True, transpose: builtins.bool = False, name: builtins.str | None = None, **aliases: Any) -> Tensor: '`y` times the `householder_product`, or its transpose: from the left, or else from the right.'
def outer(x: Tensor, y: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'Each element of `x` times each of `y`, as a matrix.'
paddle: Any
def pca_lowrank(x: Tensor, q: builtins.int | None = None, center: builtins.bool = True, niter: builtins.int = 2, name: builtins.str | None = None, **aliases: Any) -> builtins.tuple[Tensor, Tensor, Tensor]: '`svd_lowrank`, by default after taking the mean from each column.'
def pdist(x: Tensor, p: builtins.float = 2.0, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The distance of each row of a matrix from each later one, as a vector.'
def permute(input: Tensor, dims: Any, *more: Any, **aliases: Any) -> Tensor: '`transpose` by a permutation.'
pi: Any
def pinv(x: Tensor, rcond: Any = 1e-15, hermitian: builtins.bool = False, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The pseudo-inverse, without the singular values below `rcond` times the largest.'
def poisson(x: Tensor, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'Poisson counts with the rates `x`, in its type.'
def polar(abs: Tensor, angle: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The complex numbers with these magnitudes and angles.'
def polygamma(x: Tensor, n: builtins.int, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The `n`th derivative of `digamma`.'
def polygamma_(x: Tensor, n: builtins.int, name: builtins.str | None = None) -> Tensor: '`polygamma`, written to `x`, which is returned.'
def positive(x: Tensor, name: builtins.str | None = None, **aliases: Any) -> Tensor: '`x` itself.'
def pow(x: Tensor, y: Any, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`x` to the power of `y`. With a number for `y`, the result has the type of `x`.'
def pow_(x: Tensor, y: Any, name: builtins.str | None = None) -> Tensor: '`pow`, written to `x`, which is returned.'
def prod(x: Tensor, axis: Any = None, keepdim: builtins.bool = False, dtype: Any = None, out: Tensor | None = None, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The product, in `dtype` if that is given.'
def put_along_axis(arr: Tensor, indices: Tensor, values: Any, axis: builtins.int, reduce: builtins.str = 'assign', include_self: builtins.bool = True, broadcast: builtins.bool = True, **aliases: Any) -> Tensor: '`arr` with `values` where `take_along_axis` would read: assigned, or joined by add, mul, mean, amax or amin.'
def put_along_axis_(arr: Tensor, indices: Tensor, values: Any, axis: builtins.int, reduce: builtins.str = 'assign', include_self: builtins.bool = True, broadcast: builtins.bool = True) -> Tensor: '`put_along_axis`, written to `arr`, which is returned.'
def qr(x: Tensor, mode: builtins.str = 'reduced', name: builtins.str | None = None, **aliases: Any) -> Any: 'Orthonormal Q and triangular R for which `x == Q @ R`. "complete" makes Q square, and "r" gives R alone.'
def quantile(x: Tensor, q: Any, axis: Any = None, keepdim: builtins.bool = False, interpolation: builtins.str = 'linear', name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The value below which a share `q` of the elements lie. Several levels give a new first axis.'
def rad2deg(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'Radians as degrees.'
def rand(shape: Any, *more: Any, dtype: Any = None, name: builtins.str | None = None, out: Tensor | None = None, device: Any = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool = False, **aliases: Any) -> Tensor: 'Uniform on [0, 1).'
def rand_like(input: Tensor, name: builtins.str | None = None, *, dtype: Any = None, device: Any = None, requires_grad: builtins.bool = False, **aliases: Any) -> Tensor: '`rand` in the shape of `input`, and by default in its type and place.'
def randint(low: builtins.int = 0, high: builtins.int | None = None, shape: Any = (1,), dtype: Any = None, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'Integers from [low, high), or from [0, low) if `high` is None.'
def randint_like(x: Tensor, low: builtins.int = 0, high: builtins.int | None = None, dtype: Any = None, name: builtins.str | None = None, **aliases: Any) -> Tensor: '`randint` in the shape of `x`, and by default in its type.'
def randn(shape: Any, *more: Any, dtype: Any = None, name: builtins.str | None = None, out: Tensor | None = None, device: Any = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool = False, **aliases: Any) -> Tensor: 'Normal, with mean 0 and variance 1.'
def randn_like(x: Tensor, dtype: Any = None, name: builtins.str | None = None, *, device: Any = None, requires_grad: builtins.bool = False, **aliases: Any) -> Tensor: '`randn` in the shape of `x`, and by default in its type and place.'
def random_(x: Tensor, from_: builtins.int = 0, to: builtins.int | None = None, *, generator: Any = None, **aliases: Any) -> Tensor: 'Fill `x` with integers from [from_, to), or [0, from_), or by default from all that its type holds exactly.'
def randperm(n: builtins.int, dtype: Any = 'int64', name: builtins.str | None = None, *, out: Tensor | None = None, device: Any = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool = False, **aliases: Any) -> Tensor: '0 to `n - 1`, shuffled.'
def range(start: Any = 0, end: Any = None, step: Any = 1, dtype: Any = None, *, out: Tensor | None = None, device: Any = None, requires_grad: builtins.bool = False, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'Like `arange`, but with `end` itself, and in the default float type.'
def rank(input: Tensor, **aliases: Any) -> Tensor: 'The number of axes, as an int32 tensor.'
def ravel(input: Tensor, **aliases: Any) -> Tensor: '`flatten`, over all the axes.'
def real(x: Tensor, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The real parts.'
def reciprocal(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`1 / x`.'
def reciprocal_(x: Tensor, name: builtins.str | None = None) -> Tensor: '`reciprocal`, written to `x`, which is returned.'
def reduce_as(x: Tensor, target: Tensor, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'Sum `x` down to the shape of `target`, which must broadcast to it.'
def remainder(x: Tensor, y: Any, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`x % y`, which has the sign of `y`.'
def remainder_(x: Tensor, y: Any, name: builtins.str | None = None) -> Tensor: '`remainder`, written to `x`, which is returned.'
def renorm(x: Tensor, p: builtins.float, axis: builtins.int, max_norm: builtins.float, **aliases: Any) -> Tensor: 'Scale down each slice along `axis` whose `p`-norm is above `max_norm`.'
def renorm_(x: Tensor, p: builtins.float, axis: builtins.int, max_norm: builtins.float) -> Tensor: '`renorm`, written to `x`, which is returned.'
def repeat_interleave(x: Tensor, repeats: Any, axis: builtins.int | None = None, name: builtins.str | None = None, *, output_size: builtins.int | None = None, **aliases: Any) -> Tensor: 'Each slice along `axis`, or each element, repeated in place: `repeats` times, or as often as a vector says.'
def reshape(x: Tensor, shape: Any, *more: Any, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'A view, where strides allow one, in a new shape. There, -1 takes what is left and 0 copies the size of `x`.'
def reshape_(x: Tensor, shape: Any, name: builtins.str | None = None) -> Tensor: '`reshape`, written to `x`, which is returned.'
def reverse(x: Tensor, axis: Any, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'A copy with the order along each of the axes reversed.'
def roll(x: Tensor, shifts: Any, axis: Any = None, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'Move the elements along each axis, with wrap-around. With no `axis`, move them in row-major order.'
def rot90(x: Tensor, k: builtins.int = 1, axes: Any = (0, 1), name: builtins.str | None = None, **aliases: Any) -> Tensor: 'Turn `k` quarters, from the first of `axes` toward the second.'
def round(x: Tensor, decimals: builtins.int = 0, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'Round to `decimals` places, and halves to the even neighbour.'
def round_(x: Tensor, decimals: builtins.int = 0, name: builtins.str | None = None) -> Tensor: '`round`, written to `x`, which is returned.'
def row_stack(x: Any, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'Join along axis 0, with vectors as rows.'
def rsqrt(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`1 / sqrt(x)`.'
def rsqrt_(x: Tensor, name: builtins.str | None = None) -> Tensor: '`rsqrt`, written to `x`, which is returned.'
def save(obj: Any, path: Any, protocol: builtins.int = 4, **configs: Any) -> None: 'Write a state dict, or any nest of tensors and plain values. A save that fails leaves the old file as it was.'
def scale(x: Tensor, scale: Any = 1.0, bias: Any = 0.0, bias_after_scale: builtins.bool = True, act: builtins.str | None = None, name: builtins.str | None = None, **aliases: Any) -> Tensor: '`x * scale + bias`, or `(x + bias) * scale`, in the type of `x`. `act` names a function of `nn.functional`.'
def scale_(x: Tensor, scale: Any = 1.0, bias: Any = 0.0, bias_after_scale: builtins.bool = True, act: builtins.str | None = None, name: builtins.str | None = None) -> Tensor: '`scale`, written to `x`, which is returned.'
def scatter(x: Tensor, index: Any = None, updates: Any = None, overwrite: Any = True, name: Any = None, out: Tensor | None = None, *, dim: builtins.int | None = None, src: Any = None, value: Any = None, reduce: builtins.str | None = None, **aliases: Any) -> Tensor: '`x` with the rows `index` replaced by those of `updates`, or without `overwrite` by the sum of those that meet.'
def scatter_(x: Tensor, index: Any = None, updates: Any = None, overwrite: Any = True, name: Any = None, *, dim: builtins.int | None = None, src: Any = None, value: Any = None, reduce: builtins.str | None = None) -> Tensor: '`scatter`, written to `x`, which is returned.'
def scatter_add(input: Tensor, dim: builtins.int, index: Tensor, src: Tensor, **aliases: Any) -> Tensor: '`put_along_axis`, adding.'
def scatter_add_(input: Tensor, dim: builtins.int, index: Tensor, src: Tensor) -> Tensor: '`scatter_add`, written to `input`, which is returned.'
def scatter_nd(index: Tensor, updates: Tensor, shape: Any, name: builtins.str | None = None, **aliases: Any) -> Tensor: '`scatter_nd_add` onto zeros of `shape`.'
def scatter_nd_add(x: Tensor, index: Tensor, updates: Tensor, name: builtins.str | None = None, **aliases: Any) -> Tensor: '`x` with `updates` added where `gather_nd` would read.'
def scatter_reduce(input: Tensor, dim: builtins.int, index: Tensor, src: Tensor, reduce: builtins.str, *, include_self: builtins.bool = True, **aliases: Any) -> Tensor: '`put_along_axis`, joining by sum, prod, mean, amax or amin.'
def searchsorted(sorted_sequence: Tensor, values: Tensor, out_int32: builtins.bool = False, right: builtins.bool = False, name: builtins.str | None = None, *, side: builtins.str | None = None, out: Tensor | None = None, sorter: Tensor | None = None, **aliases: Any) -> Tensor: 'Where each value would go in the last axis of the sequence: before its equals, or with `right` after them.'
def seed(seed: builtins.int) -> Any: 'Make the random numbers that follow repeatable. On the CPU, most are those that Paddle draws.'
def select_scatter(x: Tensor, values: Tensor, axis: builtins.int, index: builtins.int, name: builtins.str | None = None, **aliases: Any) -> Tensor: '`x` with `values` at position `index` of `axis`.'
def set_cuda_rng_state(state_list: Any) -> None: ...
def set_default_device(device: Any) -> Any: 'Put new tensors on a device, named like "cpu" or "xpu:0", and return its place.'
def set_default_dtype(d: Any) -> None: 'Choose the float type that tensors get when none is given.'
def set_device(device: Any) -> Any: 'Put new tensors on a device, named like "cpu" or "xpu:0", and return its place.'
def set_flags(flags: Any) -> None: 'Set flags by name. With `FLAGS_check_nan_inf`, the first eager op to give NaN or infinity raises.'
from paddle.autograd.grad_mode import set_grad_enabled as set_grad_enabled
def set_printoptions(precision: builtins.int | None = None, threshold: builtins.int | None = None, edgeitems: builtins.int | None = None, sci_mode: builtins.bool | None = None, linewidth: builtins.int | None = None, **aliases: Any) -> None: 'Set how tensors print. One of more than `threshold` elements shows `edgeitems` at each end of an axis.'
def set_rng_state(state_list: Any, device: Any = None) -> None: ...
def sgn(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`x / abs(x)`, and 0 at 0.'
def shape(input: Tensor, **aliases: Any) -> Tensor: 'The sizes, as an int64 tensor.'
def shard_index(input: Tensor, index_num: builtins.int, nshards: builtins.int, shard_id: builtins.int, ignore_value: builtins.int = -1, **aliases: Any) -> Tensor: 'Each index as a position within shard `shard_id` of `nshards`, or `ignore_value` if it is in another.'
short: Any
def sigmoid(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`1 / (1 + exp(-x))`.'
def sigmoid_(x: Tensor, name: builtins.str | None = None) -> Tensor: '`sigmoid`, written to `x`, which is returned.'
def sign(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '-1, 0 or 1.'
def signbit(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'Whether the sign is negative, as that of -0.0 is.'
def sin(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The sine of radians.'
def sin_(x: Tensor, name: builtins.str | None = None) -> Tensor: '`sin`, written to `x`, which is returned.'
def sinc(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`sin(pi * x) / (pi * x)`, and 1 at 0.'
def sinc_(x: Tensor, name: builtins.str | None = None) -> Tensor: '`sinc`, written to `x`, which is returned.'
def sinh(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The hyperbolic sine.'
def sinh_(x: Tensor, name: builtins.str | None = None) -> Tensor: '`sinh`, written to `x`, which is returned.'
def slice(input: Tensor, axes: Any, starts: Any, ends: Any, **aliases: Any) -> Tensor: 'A view of `start:end` along each of `axes`.'
def slice_scatter(x: Tensor, value: Tensor, axes: Any, starts: Any, ends: Any, strides: Any, name: builtins.str | None = None, **aliases: Any) -> Tensor: '`x` with `value` where `strided_slice` would read.'
def slogdet(x: Tensor, name: builtins.str | None = None, **aliases: Any) -> Tensor: "The determinant's sign and the logarithm of its magnitude, stacked along a new first axis."
def softmax(input: Tensor, dim: builtins.int | None = None, dtype: Any = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'Probabilities along `dim`. As in PyTorch, that is by default 0 for 0, 1 or 3 axes, and otherwise 1.'
def solve(x: Tensor, y: Tensor, left: builtins.bool = True, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The z for which `x @ z == y`, or without `left`, `z @ x == y`. `y` may be a vector for each matrix.'
def sort(x: Tensor, axis: builtins.int = -1, descending: builtins.bool = False, stable: builtins.bool = False, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The values in the order of `argsort`.'
def split(x: Tensor, num_or_sections: Any, axis: Any = 0, name: builtins.str | None = None, **aliases: Any) -> builtins.list[Tensor]: 'Copies of so many equal parts, or of parts of these sizes, of which one may be -1.'
def sqrt(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The square root.'
def sqrt_(x: Tensor, name: builtins.str | None = None) -> Tensor: '`sqrt`, written to `x`, which is returned.'
def square(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`x * x`.'
def square_(x: Tensor, name: builtins.str | None = None) -> Tensor: '`square`, written to `x`, which is returned.'
def squeeze(x: Tensor, axis: Any = None, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'A view without those of the axes `axis`, by default all, that have size 1.'
def squeeze_(x: Tensor, axis: Any = None, name: builtins.str | None = None) -> Tensor: '`squeeze`, written to `x`, which is returned.'
def stack(x: Any, axis: builtins.int = 0, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'Join tensors of one shape along a new axis.'
def standard_gamma(x: Tensor, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'Gamma variates with the shapes `x` and scale 1.'
def standard_normal(shape: Any, *more: Any, dtype: Any = None, name: builtins.str | None = None, out: Tensor | None = None, device: Any = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool = False, **aliases: Any) -> Tensor: 'Normal, with mean 0 and variance 1.'
def stanh(x: Tensor, scale_a: builtins.float = 0.67, scale_b: builtins.float = 1.7159, name: builtins.str | None = None, **aliases: Any) -> Tensor: '`scale_b * tanh(scale_a * x)`.'
def std(x: Tensor, axis: Any = None, unbiased: builtins.bool = True, keepdim: builtins.bool = False, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The square root of `var`. Where that is 0, so is the gradient.'
def strided_slice(x: Tensor, axes: Any, starts: Any, ends: Any, strides: Any, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'A view of `start:end:stride` along each of `axes`.'
def sub(x: Tensor, y: Any, name: builtins.str | None = None, *, alpha: builtins.float = 1, out: Tensor | None = None, **aliases: Any) -> Tensor: '`x - alpha * y`.'
def sub_(x: Tensor, y: Any, name: builtins.str | None = None, *, alpha: builtins.float = 1) -> Tensor: '`subtract`, written to `x`, which is returned.'
def subtract(x: Tensor, y: Any, name: builtins.str | None = None, *, alpha: builtins.float = 1, out: Tensor | None = None, **aliases: Any) -> Tensor: '`x - alpha * y`.'
def subtract_(x: Tensor, y: Any, name: builtins.str | None = None, *, alpha: builtins.float = 1) -> Tensor: '`subtract`, written to `x`, which is returned.'
def sum(x: Tensor, axis: Any = None, dtype: Any = None, keepdim: builtins.bool = False, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The sum, in `dtype` if that is given. Otherwise bool and int32 give int64.'
def summary(net: Any, input_size: Any = None, dtypes: Any = None, input: Any = None) -> Any: "Print each layer's shapes and parameters, for inputs of `input_size` or for the one argument `input`."
def svd(x: Tensor, full_matrices: builtins.bool = False, name: builtins.str | None = None, *, out: Any = None, **aliases: Any) -> builtins.tuple[Tensor, Tensor, Tensor]: 'U, S and VH, for which `x == U @ diag(S) @ VH`, with S descending.'
def svd_lowrank(x: Tensor, q: builtins.int | None = None, niter: builtins.int = 2, M: Tensor | None = None, name: builtins.str | None = None, **aliases: Any) -> builtins.tuple[Tensor, Tensor, Tensor]: 'U, S and V, not VH, of rank `q` that approximate `x - M`, by `niter` rounds of randomized subspace iteration.'
def svdvals(x: Tensor, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The singular values of `svd`.'
def swapaxes(x: Tensor, perm: Any, name: Any = None, **aliases: Any) -> Tensor: '`transpose`, usually with two axes to exchange.'
def swapdims(x: Tensor, perm: Any, name: Any = None, **aliases: Any) -> Tensor: '`transpose`, usually with two axes to exchange.'
def t(input: Tensor, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The transpose of a matrix. A vector or scalar stays as it is.'
def t_(input: Tensor, name: builtins.str | None = None) -> Tensor: '`t`, written to `input`, which is returned.'
def take(x: Tensor, index: Tensor, mode: builtins.str = 'raise', name: builtins.str | None = None, **aliases: Any) -> Tensor: 'Elements by row-major position. One that is out of range is an error, or is wrapped around, or clipped.'
def take_along_axis(arr: Tensor, indices: Tensor, axis: builtins.int, broadcast: builtins.bool = True, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'For each element of `indices`, the element of `arr` in the same place but at that position along `axis`.'
def take_along_dim(arr: Tensor, indices: Tensor, axis: builtins.int, broadcast: builtins.bool = True, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`take_along_axis`.'
def tan(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The tangent of radians.'
def tan_(x: Tensor, name: builtins.str | None = None) -> Tensor: '`tan`, written to `x`, which is returned.'
def tanh(x: Tensor, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The hyperbolic tangent.'
def tanh_(x: Tensor, name: builtins.str | None = None) -> Tensor: '`tanh`, written to `x`, which is returned.'
def tensor_split(x: Tensor, num_or_indices: Any, axis: builtins.int = 0, name: builtins.str | None = None, **aliases: Any) -> builtins.list[Tensor]: 'Split into so many parts, the first of which may be longer by one, or before each of these positions.'
def tensordot(x: Tensor, y: Tensor, axes: Any = 2, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'Sum products over the last `axes` axes of `x` and the first of `y`; or over a list for both, or one for each.'
def tile(x: Tensor, repeat_times: Any, *more: Any, name: builtins.str | None = None, **aliases: Any) -> Tensor: '`x` repeated whole along each axis. The counts line up with the last axes.'
def to_dlpack(x: Tensor) -> Any: "A capsule on the tensor's memory."
def to_tensor(data: Any, dtype: Any = None, place: Any = None, stop_gradient: builtins.bool = True, **aliases: Any) -> Tensor: 'A copy of a number, nested lists, an array or a tensor, with no history.'
def tolist(x: Tensor, **aliases: Any) -> Any: 'Nested lists of Python numbers.'
def top_p_sampling(x: Tensor, ps: Tensor, threshold: Tensor | None = None, topp_seed: Tensor | None = None, seed: builtins.int = -1, k: builtins.int = 0, mode: builtins.str = 'truncated', return_top: builtins.bool = False, name: builtins.str | None = None, **aliases: Any) -> builtins.tuple[Tensor, ...]: 'From each row of probabilities, draw among the likeliest that add up to `ps`: a column of them, and their ids.'
def topk(x: Tensor, k: Any, axis: builtins.int | None = None, largest: builtins.bool = True, sorted: builtins.bool = True, name: builtins.str | None = None, *, out: Any = None, **aliases: Any) -> Any: 'The `k` largest or smallest elements along `axis`, by default the last, and their positions; always sorted.'
def trace(x: Tensor, offset: builtins.int = 0, axis1: builtins.int = 0, axis2: builtins.int = 1, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The sum of a `diagonal`.'
def transpose(x: Tensor, perm: Any = None, name: Any = None, *, dim0: Any = None, dim1: Any = None, **aliases: Any) -> Tensor: 'A view whose axis `i` is axis `perm[i]` of `x`. Given two axes instead, as in PyTorch, it exchanges them.'
def transpose_(x: Tensor, perm: Any = None, name: Any = None, *, dim0: Any = None, dim1: Any = None) -> Tensor: '`transpose`, written to `x`, which is returned.'
def trapezoid(y: Tensor, x: Tensor | None = None, dx: Any = None, axis: builtins.int = -1, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The integral by the trapezoid rule, of samples taken at `x`, or `dx` apart.'
def triangular_solve(x: Tensor, y: Tensor, upper: builtins.bool = True, transpose: builtins.bool = False, unitriangular: builtins.bool = False, name: builtins.str | None = None, **aliases: Any) -> Tensor: '`solve`, reading one triangle of `x`. With `unitriangular`, its diagonal is taken as ones.'
def tril(x: Tensor, diagonal: builtins.int = 0, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`x` with zeros above a diagonal of its last two axes. Positive diagonals lie above the main one.'
def tril_(x: Tensor, diagonal: builtins.int = 0, name: builtins.str | None = None) -> Tensor: '`tril`, written to `x`, which is returned.'
def tril_indices(row: builtins.int, col: builtins.int, offset: builtins.int = 0, dtype: Any = 'int64', **aliases: Any) -> Tensor: 'The rows, and below them the columns, of the elements that `tril` keeps.'
def triu(x: Tensor, diagonal: builtins.int = 0, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`x` with zeros below a diagonal of its last two axes.'
def triu_(x: Tensor, diagonal: builtins.int = 0, name: builtins.str | None = None) -> Tensor: '`triu`, written to `x`, which is returned.'
def triu_indices(row: builtins.int, col: builtins.int | None = None, offset: builtins.int = 0, dtype: Any = 'int64', **aliases: Any) -> Tensor: 'The rows, and below them the columns, of the elements that `triu` keeps.'
def true_divide(input: Tensor, other: Any, *, out: Tensor | None = None, **aliases: Any) -> Tensor: '`input / other`.'
def trunc(input: Tensor, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'Round toward zero.'
def trunc_(input: Tensor, name: builtins.str | None = None) -> Tensor: '`trunc`, written to `input`, which is returned.'
uint16: Any
uint32: Any
uint64: Any
uint8: Any
def unbind(input: Tensor, axis: builtins.int = 0, **aliases: Any) -> builtins.list[Tensor]: 'A view of each position along `axis`, without that axis.'
def unflatten(x: Tensor, axis: builtins.int, shape: Any, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'A view with `axis` split into `shape`, which may hold a -1.'
def unfold(x: Tensor, axis: builtins.int, size: builtins.int, step: builtins.int, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'A view of the windows of `size` along `axis`, one every `step`, over a new last axis.'
def uniform(shape: Any, dtype: Any = None, min: Any = 0, max: Any = 1.0, seed: builtins.int = 0, name: builtins.str | None = None, *, out: Tensor | None = None, device: Any = None, requires_grad: builtins.bool = False, **aliases: Any) -> Tensor: 'Uniform on [min, max). A `seed` other than 0 gives the same numbers on every call.'
def uniform_(x: Tensor, min: builtins.float = 0, max: builtins.float = 1.0, seed: builtins.int = 0, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'Fill `x` from `uniform`.'
def unique(x: Tensor, return_index: builtins.bool = False, return_inverse: builtins.bool = False, return_counts: builtins.bool = False, axis: builtins.int | None = None, dtype: Any = 'int64', sorted: builtins.bool = True, name: builtins.str | None = None, **aliases: Any) -> Any: 'The distinct elements, or slices along `axis`, always sorted.'
def unique_consecutive(x: Tensor, return_inverse: builtins.bool = False, return_counts: builtins.bool = False, axis: builtins.int | None = None, dtype: Any = 'int64', name: builtins.str | None = None, **aliases: Any) -> Any: 'Like `unique`, but only neighbours that are equal are merged.'
def unsqueeze(x: Tensor, axis: Any, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'A view with an axis of size 1 inserted at each position in turn.'
def unsqueeze_(x: Tensor, axis: Any, name: builtins.str | None = None) -> Tensor: '`unsqueeze`, written to `x`, which is returned.'
def unstack(x: Tensor, axis: builtins.int = 0, num: builtins.int | None = None, **aliases: Any) -> builtins.list[Tensor]: 'Copies of what `unbind` gives. `num` is the size of `axis`, for a graph that does not know it.'
def use_compat_guard(*, enable: builtins.bool = True, scope: Any = None, silent: builtins.bool = False, **aliases: Any) -> Any: '`enable_compat`, or else `disable_compat`, for a block.'
def vander(x: Tensor, n: builtins.int | None = None, increasing: builtins.bool = False, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The first `n` powers of each element of a vector, as a row: from the highest down, unless `increasing`.'
def var(x: Tensor, axis: Any = None, unbiased: builtins.bool | None = None, keepdim: builtins.bool = False, name: builtins.str | None = None, *, correction: builtins.float = 1, out: Tensor | None = None, **aliases: Any) -> Tensor: 'The variance: squared deviations over their count less `correction`, which `unbiased` sets to 1 or 0.'
def vecdot(x: Tensor, y: Tensor, axis: builtins.int = -1, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'The dot product along `axis`, with `x` conjugated.'
def vector_norm(x: Tensor, p: builtins.float = 2.0, axis: Any = None, keepdim: builtins.bool = False, name: builtins.str | None = None, *, dtype: Any = None, out: Tensor | None = None, **aliases: Any) -> Tensor: '`sum(abs(x) ** p) ** (1 / p)` over the axes. 0 counts what is not zero, and the infinities take an extreme.'
def view(x: Tensor, shape_or_dtype: Any, *more: Any, name: builtins.str | None = None, **aliases: Any) -> Tensor: '`reshape`, or the same bytes read as another type.'
def view_as(x: Tensor, other: Tensor, name: builtins.str | None = None, **aliases: Any) -> Tensor: '`reshape` to the shape of `other`.'
def view_as_complex(input: Tensor, **aliases: Any) -> Tensor: '`as_complex`.'
def view_as_real(input: Tensor, **aliases: Any) -> Tensor: '`as_real`.'
def vsplit(x: Tensor, num_or_indices: Any, name: builtins.str | None = None, **aliases: Any) -> builtins.list[Tensor]: '`tensor_split` along axis 0 of at least two.'
def vstack(x: Any, name: builtins.str | None = None, **aliases: Any) -> Tensor: 'Join along axis 0, with vectors as rows.'
def where(condition: Tensor, x: Any = None, y: Any = None, name: builtins.str | None = None, *, out: Tensor | None = None, **aliases: Any) -> Any: '`x` where `condition` holds, and `y` elsewhere. With neither, `nonzero(condition, as_tuple=True)`.'
def where_(condition: Tensor, x: Any = None, y: Any = None, name: builtins.str | None = None, **aliases: Any) -> Tensor: '`where`, written to `x`, which is returned.'
def zero_(x: Tensor, **aliases: Any) -> Tensor: 'Write 0 to every element.'
def zeros(shape: Any, *more: Any, dtype: Any = None, name: builtins.str | None = None, out: Tensor | None = None, device: Any = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool = False, **aliases: Any) -> Tensor: 'A tensor of zeros.'
def zeros_like(x: Tensor, dtype: Any = None, name: builtins.str | None = None, *, device: Any = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool = False, **aliases: Any) -> Tensor: '`zeros` in the shape of `x`, and by default in its type and place.'
def __getattr__(name: builtins.str) -> Any: ...
