"""`paddle.base.executor`, under its older name."""

import sys

import paddle.base.executor

sys.modules[__name__] = paddle.base.executor
