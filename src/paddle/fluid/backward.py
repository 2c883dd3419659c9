"""`paddle.static.backward`, under its older name."""

import sys

import paddle.static.backward

sys.modules[__name__] = paddle.static.backward
