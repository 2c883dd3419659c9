"""`paddle.nn.param_attr`, under its older name."""

import sys

import paddle.nn.param_attr

sys.modules[__name__] = paddle.nn.param_attr
