"""The modules that Paddle's own tests import, such as `op_test`, on top of `paddle.testing`."""
