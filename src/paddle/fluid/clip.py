"""`paddle.nn.clip`, under its older name."""

from paddle.nn.clip import *  # noqa: F403
from paddle.nn.clip import _squared_l2_norm  # noqa: F401
