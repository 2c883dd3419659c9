"""`paddle.base.framework`, under its older name."""

import sys

import paddle.base.framework

sys.modules[__name__] = paddle.base.framework
