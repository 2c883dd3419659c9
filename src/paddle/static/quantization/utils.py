"""Reading and writing a scope's tensors as arrays."""

from __future__ import annotations

from typing import Any

import numpy as np


def _tensor(scope: Any, name: str) -> Any:
    if (variable := scope.find_var(name)) is None:
        raise ValueError(f"the scope holds no tensor {name!r}")
    return variable.get_tensor()


def load_variable_data(scope: Any, var_name: str) -> np.ndarray:
    return np.array(_tensor(scope, var_name))


def set_variable_data(scope: Any, place: Any, var_name: str, np_value: np.ndarray) -> None:
    _tensor(scope, var_name).set(np_value, place)
