"""Ways to fill a new parameter."""

from paddle._lazy import lazy_attributes
from paddle.nn.initializer.constant import Assign, Bilinear, Constant, Dirac
from paddle.nn.initializer.initializer import Initializer as Initializer
from paddle.nn.initializer.initializer import calculate_gain, set_global_initializer
from paddle.nn.initializer.legacy import ConstantInitializer as ConstantInitializer
from paddle.nn.initializer.legacy import MSRAInitializer as MSRAInitializer
from paddle.nn.initializer.legacy import NormalInitializer as NormalInitializer
from paddle.nn.initializer.legacy import NumpyArrayInitializer as NumpyArrayInitializer
from paddle.nn.initializer.legacy import TruncatedNormalInitializer as TruncatedNormalInitializer
from paddle.nn.initializer.legacy import UniformInitializer as UniformInitializer
from paddle.nn.initializer.legacy import XavierInitializer as XavierInitializer
from paddle.nn.initializer.random import (
    KaimingNormal,
    KaimingUniform,
    Normal,
    Orthogonal,
    TruncatedNormal,
    Uniform,
    XavierNormal,
    XavierUniform,
)

__all__ = [
    "Assign",
    "Bilinear",
    "Constant",
    "Dirac",
    "KaimingNormal",
    "KaimingUniform",
    "Normal",
    "Orthogonal",
    "TruncatedNormal",
    "Uniform",
    "XavierNormal",
    "XavierUniform",
    "calculate_gain",
    "set_global_initializer",
]

__getattr__ = lazy_attributes(__name__)
