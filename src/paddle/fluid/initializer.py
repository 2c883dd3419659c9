"""The initializers, under their older names and arguments."""

from paddle.nn.initializer import Bilinear, Initializer, set_global_initializer  # noqa: F401
from paddle.nn.initializer.legacy import (
    ConstantInitializer,
    MSRAInitializer,
    NormalInitializer,
    NumpyArrayInitializer,  # noqa: F401
    TruncatedNormalInitializer,
    UniformInitializer,
    XavierInitializer,
)

BilinearInitializer = Bilinear
Constant = ConstantInitializer
MSRA = MSRAInitializer
Normal = NormalInitializer
TruncatedNormal = TruncatedNormalInitializer
Uniform = UniformInitializer
Xavier = XavierInitializer
