"""What the tests and the docstring examples share."""

import numpy as np
import pytest

import paddle
from yuloh.runtime.templates import Templates


def _raise(templates, error):
    raise error


Templates.note_untraceable = _raise


@pytest.fixture(autouse=True)
def _fresh_state(doctest_namespace):
    """Each test starts eager, seeded and with the default settings, whatever the one before left."""
    doctest_namespace.update(paddle=paddle, np=np)
    paddle.seed(0)
    yield
    if not paddle.in_dynamic_mode():
        paddle.disable_static()
    paddle.set_default_dtype("float32")
    paddle.set_grad_enabled(True)
    paddle.set_device("cpu")
