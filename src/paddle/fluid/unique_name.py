"""`paddle.utils.unique_name`, under its older name."""

import sys

import paddle.utils.unique_name

sys.modules[__name__] = paddle.utils.unique_name
