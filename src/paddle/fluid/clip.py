"""`paddle.nn.clip`, under its older name."""

import sys

import paddle.nn.clip

sys.modules[__name__] = paddle.nn.clip
