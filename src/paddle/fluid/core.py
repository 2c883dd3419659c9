"""`paddle.base.core`, under its older name."""

import sys

import paddle.base.core

sys.modules[__name__] = paddle.base.core
