"""`paddle.base.core`, under its older name."""

import sys

import paddle.base.core
from paddle.fluid.reader import EOFException

vars(paddle.base.core)["EOFException"] = EOFException
sys.modules[__name__] = paddle.base.core
