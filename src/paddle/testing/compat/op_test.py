"""`OpTest`, for cases that describe an op by `op_type`, `inputs`, `attrs` and `outputs`."""

from __future__ import annotations

import copy
import random
import unittest
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import paddle
from paddle.base import core  # noqa: F401
from paddle.testing import checks
from paddle.testing.checks import widen
from paddle.testing.compat.legacy_call import LegacyCall
from paddle.testing.compat.utils import get_places, static_guard
from yuloh.core.dtypes import as_dtype
from yuloh.core.errors import UnknownValueError
from yuloh.formats import legacy_ops

paddle_static_guard = static_guard
convert_uint16_to_float = widen

# The switches of `check_output` and `check_grad` that add a mode, and the others that they accept.
_SWITCHES = {
    "check_prim": "decomposed",
    "check_prim_pir": "decomposed",
    "only_check_prim": "decomposed",
    "check_cinn": "compiled",
    "check_pir_onednn": "compiled",
    "check_symbol_infer": "symbolic",
}
_ALWAYS_ON = ("check_dygraph", "check_pir")
_WITHOUT_EFFECT = ("check_auto_parallel", "inplace_atol", "numeric_place")


def convert_float_to_uint16(float_list: Any, data_format: str = "NCHW") -> np.ndarray:
    """The bits of bfloat16, by truncation."""
    return np.asarray(np.asarray(float_list, np.float32).view(np.uint32) >> 16, np.uint16)


copy_bits_from_float_to_uint16 = convert_float_to_uint16


def randomize_probability(batch_size: int, class_num: int, dtype: str = "float32") -> np.ndarray:
    weights = np.random.uniform(0.1, 1.0, (batch_size, class_num)).astype(dtype)
    return weights / weights.sum(1, keepdims=True)


def is_custom_device() -> bool:
    return bool(paddle.device.get_all_custom_device_type())


def get_device(with_device_id: bool = False) -> str:
    """The name of the last of `get_places`."""
    label = get_places()[-1]._label
    return label if with_device_id else label.partition(":")[0]


def get_device_place(device_id: int = 0) -> Any:
    return get_places()[-1]


def skip_check_grad_ci(reason: str | None = None) -> Callable[[type], type]:
    """Note why a class has no gradient check."""
    if not reason:
        raise AssertionError("skip_check_grad_ci needs a reason")

    def decorate(cls: Any) -> type:
        cls.no_need_check_grad = True
        return cls

    return decorate


def check_out_dtype(
    api_fn: Callable[..., Any],
    in_specs: Sequence[Any],
    expect_dtypes: Sequence[str],
    target_index: int = 0,
    **configs: Any,
) -> None:
    """Fail unless the result, in a Program, has each dtype that input `target_index` is given."""
    for expected in expect_dtypes:
        with static_guard(), paddle.static.program_guard(paddle.static.Program()):
            inputs = [
                paddle.static.data(f"data_{i}", spec[0], expected if i == target_index else (*spec, "float32")[1])
                for i, spec in enumerate(in_specs)
            ]
            found = api_fn(*inputs, **configs).dtype
        if found is not as_dtype(expected):
            raise ValueError(f"{api_fn.__name__} gives {found}, not {expected}")


def get_numeric_gradient(
    place: Any,
    scope: Any,
    op: Any,
    inputs: Any,
    input_to_check: str,
    output_names: Any,
    delta: float = 0.005,
    in_place: bool = False,
) -> np.ndarray:
    """The gradient of the outputs' mean, by finite differences. `op` is an `OpTest`, and `scope` is not needed."""
    case = copy.copy(op)
    case.inputs = inputs
    call = case._call()
    weights = case._weights(call, output_names, None)
    return checks.finite_differences(call, call.arrays, weights, call.positions(input_to_check), delta)[0]


def _set_use_system_allocator(value: bool | None = None) -> bool:
    """Set Paddle's flag, and return what it was."""
    flag = "FLAGS_use_system_allocator"
    before = paddle.get_flags(flag)[flag]
    paddle.set_flags({flag: before if value is None else value})
    return before


class OpTestTool:
    @staticmethod
    def skip_if(condition: object, reason: str) -> Any:
        return unittest.skipIf(condition, reason)

    @staticmethod
    def skip_if_not_cpu() -> Any:
        return unittest.skipIf(paddle.get_device() != "cpu", "the device is not the CPU")

    skip_if_not_cpu_bf16 = skip_if_not_cpu


class OpTest(unittest.TestCase):
    """Runs `python_api`, or with none the legacy op, eagerly and in a Program, and in the modes that switches add."""

    op_type: str
    dtype: Any = None
    place: Any = None
    check_pir_onednn = False  # which some cases hand on to the checks

    @classmethod
    def setUpClass(cls) -> None:
        np.random.seed(123)
        random.seed(124)

    @staticmethod
    def np_dtype_to_base_dtype(input: np.ndarray) -> np.ndarray:
        return input

    def is_bfloat16_op(self) -> bool:
        return self.dtype == np.uint16 or any(x.dtype == np.uint16 for x in self._call().arrays)

    def is_float16_op(self) -> bool:
        return self.dtype == np.float16 or any(x.dtype == np.float16 for x in self._call().arrays)

    def _get_places(self) -> list[Any]:
        return [paddle.CPUPlace()] if getattr(self, "_cpu_only", False) else get_places()

    def _call(self) -> LegacyCall:
        api = vars(self).get("python_api") or getattr(type(self), "python_api", None)
        return LegacyCall(self, api)

    def _modes(self, switches: dict[str, Any]) -> list[str]:
        unknown = switches.keys() - {*_SWITCHES, *_ALWAYS_ON, *_WITHOUT_EFFECT}
        if unknown:
            raise TypeError(f"OpTest has no switch {sorted(unknown)}")
        modes = ["eager", "static", *[mode for switch, mode in _SWITCHES.items() if switches.get(switch)]]
        if any(getattr(self, name, False) for name in ("enable_cinn", "use_onednn", "use_mkldnn")):
            modes.append("compiled")
        return list(dict.fromkeys(modes))

    def _tolerance(self, *arrays: np.ndarray) -> float:
        names = {array.dtype.name for array in arrays}
        return 1e-2 if "uint16" in names else 1e-3 if "float16" in names else 0

    def check_output(self, atol: float = 1e-5, rtol: float = 1e-5, *args: Any, **kwargs: Any) -> None:
        for place in self._get_places():
            self.check_output_with_place(place, atol, rtol, *args, **kwargs)

    def check_output_with_place(
        self,
        place: Any,
        atol: float = 0,
        rtol: float = 0,
        no_check_set: Sequence[str] | None = None,
        equal_nan: bool = False,
        **switches: Any,
    ) -> None:
        """Compare shapes and values with `outputs`. An expected array may have another width than the result."""
        call = self._call()
        rtol, atol = (max(limit, self._tolerance(*call.arrays)) for limit in (rtol, atol))
        for mode in self._modes({"check_symbol_infer": True} | switches):
            try:
                found = checks.run(call, call.arrays, mode, place)
            except UnknownValueError:
                if mode != "symbolic":
                    raise
                continue  # the op needs a size to be built, as `unbind` does
            results, compared = dict(zip(call.names, found)), 0
            for slot in call.expected.keys() & {slot for slot, _ in results} - set(no_check_set or ()):
                self.assertEqual(
                    sum(name == slot for name, _ in results), len(call.expected[slot]), f"results in {slot}"
                )
                for i, (name, expected) in enumerate(call.expected[slot]):
                    self._compare(f"{name} in {mode} mode", results[slot, i], np.asarray(expected), rtol, atol)
                    compared += 1
            self.assertTrue(compared or no_check_set, f"none of the results {call.names} is in {list(call.expected)}")

    def _compare(self, what: str, actual: np.ndarray, expected: np.ndarray, rtol: float, atol: float) -> None:
        self.assertEqual(actual.shape, expected.shape, f"the shape of {what}")
        floor = self._tolerance(actual, expected)
        actual, expected = widen(actual), widen(expected)
        np.testing.assert_allclose(actual, expected, max(rtol, floor, 1e-5), max(atol, floor, 1e-8), err_msg=what)

    def calc_output(self, place: Any, mode: str = "static") -> list[np.ndarray]:
        call = self._call()
        return checks.run(call, call.arrays, mode, place)

    def _calc_output(self, place: Any, parallel: bool = False) -> tuple[list[np.ndarray], list[str]]:
        """The results in a Program, and their slots. `parallel` is a hint."""
        call = self._call()
        return checks.run(call, call.arrays, "static", place), [slot for slot, _ in call.names]

    def check_output_customized(self, checker: Callable[..., Any], custom_place: Any = None, **switches: Any) -> None:
        for place in [*self._get_places(), custom_place] if custom_place else self._get_places():
            self.check_output_with_place_customized(checker, place, **switches)

    def check_output_with_place_customized(self, checker: Callable[..., Any], place: Any, **switches: Any) -> None:
        """Hand the results of each mode, shortest first, to `checker`. `check_pir=False` asks for the legacy op."""
        is_legacy = switches.get("check_pir") is False and legacy_ops.supports(self.op_type)
        call = LegacyCall(self, None) if is_legacy else self._call()
        for mode in self._modes(switches):
            checker(sorted(checks.run(call, call.arrays, mode, place), key=lambda array: array.shape[:1]))

    def check_grad(self, inputs_to_check: Any, output_names: Any, *args: Any, **kwargs: Any) -> None:
        for place in self._get_places():
            self.check_grad_with_place(place, inputs_to_check, output_names, *args, **kwargs)

    def check_grad_with_place(
        self,
        place: Any,
        inputs_to_check: Any,
        output_names: Any,
        no_grad_set: Any = None,
        numeric_grad_delta: float = 0.005,
        in_place: bool = False,
        max_relative_error: float = 0.005,
        user_defined_grads: Sequence[np.ndarray] | None = None,
        user_defined_grad_outputs: Any = None,
        atol: float = 1e-5,
        **switches: Any,
    ) -> None:
        """Compare the gradient of the outputs' mean with `user_defined_grads`, or else with finite differences.

        Inputs that are not checked, such as those of `no_grad_set`, stop gradients.
        """
        call = self._call()
        names = [inputs_to_check] if isinstance(inputs_to_check, str) else list(inputs_to_check)
        wanted = [position for name in names for position in call.positions(name)]
        self.assertTrue(wanted, f"none of {names} is an input")
        weights = self._weights(call, output_names, user_defined_grad_outputs)
        expected: Any = user_defined_grads
        if expected is None:
            expected = checks.finite_differences(call, call.arrays, weights, wanted, numeric_grad_delta)
        rtol = max(max_relative_error, 4 * self._tolerance(*call.arrays))
        for mode in self._modes(switches):
            found = checks.run(checks.gradient_of(call, weights, wanted), call.arrays, mode, place)
            for position, actual, slope in zip(wanted, found, expected):
                self.assertEqual(actual.dtype, call.arrays[position].dtype, "the dtype of a gradient")
                slope = np.broadcast_to(slope, actual.shape) if np.size(slope) == 1 and user_defined_grads else slope
                checks.assert_gradient_close(actual, slope, rtol, atol, f"the gradient of {names} in {mode} mode")

    def _weights(self, call: LegacyCall, output_names: Any, given: Any) -> list[Any]:
        """What each result of `call` is multiplied by in the loss."""
        outputs = checks.run(call, call.arrays)
        names = {output_names} if isinstance(output_names, str) else set(output_names)
        own = {(slot, i): name for slot, pairs in call.expected.items() for i, (name, _) in enumerate(pairs)}
        chosen = [i for i, key in enumerate(call.names) if key[0] in names or own.get(key) in names]
        self.assertTrue(chosen, f"none of {names} is among the results {call.names}")
        if given is None:
            # Integers cannot hold the gradient of a mean, so theirs is that of the sum.
            shares = [max(outputs[i].size, 1) * len(chosen) if checks.is_inexact(outputs[i]) else 1 for i in chosen]
            given = [np.ones(outputs[i].shape) / share for i, share in zip(chosen, shares)]
        weights = dict(zip(chosen, given if isinstance(given, (list, tuple)) else [given]))
        return [widen(weights[i]).reshape(out.shape) if i in weights else None for i, out in enumerate(outputs)]
