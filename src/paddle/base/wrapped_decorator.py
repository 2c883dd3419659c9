"""Decorators that keep the signature of what they decorate."""

import functools
from collections.abc import Callable
from contextlib import contextmanager
from typing import Any

signature_safe_contextmanager = contextmanager


def wrap_decorator(decorator_func: Callable[..., Any]) -> Callable[..., Any]:
    return lambda function: functools.wraps(function)(decorator_func(function))
