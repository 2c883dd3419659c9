"""One test class for each data type in which the `xpu` device runs an op."""

from __future__ import annotations

import unittest
from typing import Any

from paddle.base import core
from yuloh.core.dtypes import as_dtype

type_dict_str_to_numpy = {label: as_dtype(label).exchanged.type for label in core.DEVICE_TYPES}


class XPUOpTestWrapper:
    """Holds test classes as attributes. With `use_dynamic_create_class`, `dynamic_create_class` makes more."""

    op_name: str
    use_dynamic_create_class = False

    def dynamic_create_class(self) -> tuple[Any, list[tuple[str, dict[str, Any]]]]:
        """A base class, and the name and attributes of each subclass to make."""
        return None, []


def get_xpu_op_support_types(op_name: str, dev_id: int = 0) -> list[str]:
    """The names of the data types in which the device has a kernel for the op, given by its legacy name.

    A device may also move types that no test class is made for, such as float8.
    """
    found = core.get_xpu_device_op_support_types(op_name, dev_id)
    return [dtype.label for dtype in found if dtype.label in type_dict_str_to_numpy]


def create_test_class(func_globals: dict[str, Any], test_class: type[XPUOpTestWrapper], test_type: str) -> None:
    """Add a subclass of each test class of the wrapper, with `in_type` set, to a module's globals."""
    wrapper = test_class()
    members = {"in_type": type_dict_str_to_numpy[test_type], "in_type_str": test_type}
    cases: list[Any] = [(name, case, {}) for name, case in vars(test_class).items() if isinstance(case, type)]
    if wrapper.use_dynamic_create_class:
        base, variants = wrapper.dynamic_create_class()
        cases += [(name, base, attributes) for name, attributes in variants]
    for name, case, attributes in cases:
        if issubclass(case, unittest.TestCase):
            named = {"op_type": wrapper.op_name, "__module__": case.__module__}
            func_globals[f"{name}_{test_type}"] = type(f"{name}_{test_type}", (case,), attributes | members | named)
