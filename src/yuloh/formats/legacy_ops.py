"""Calling an op of a `.pdmodel` program. The table of signatures renames most; those whose meaning differs are here."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from yuloh.core.sizes import numel
from yuloh.formats import custom_ops, dialect, protobuf
from yuloh.formats.signatures import Argument, Signature, legacy_signature, signature
from yuloh.ops import movement as mv

Slots = dict[str, list[Any]]
Attrs = dict[str, Any]
Rule = Callable[[Slots, Attrs], "str | Slots | None"]

# Ops that are another's older name, or its twin.
_ALIASES = {
    "transpose": "transpose2",
    "squeeze": "squeeze2",
    "unsqueeze": "unsqueeze2",
    "top_k": "top_k_v2",
    "sync_batch_norm": "batch_norm",
    "deformable_conv_v1": "deformable_conv",
    "multiclass_nms": "multiclass_nms3",
    "multiclass_nms2": "multiclass_nms3",
    "fill_zeros_like": "fill_any_like",
    "expand_as": "expand_as_v2",
    "one_hot": "one_hot_v2",
    "crop": "crop_tensor",
    "rnn_memory_helper": "assign",
    **{f"{kind}_interp": f"{kind}_interp_v2" for kind in ("nearest", "linear", "bilinear", "trilinear", "bicubic")},
}

# What an attribute was before it existed, or is when it is left out.
_DEFAULTS = {
    "padding_algorithm": "EXPLICIT",
    "data_format": "NCHW",
    "exclusive": False,
    "momentum": 0.9,
    "epsilon": 1e-5,
    "axis": -1,
    "value": 0,
    "lambda": 20.0,
    "decrease_axis": (),
    "decrease_axes": (),
    "none_axes": (),
    "infer_flags": (),
}
_RULES: dict[str, tuple[Rule, str | None]] = {}
ON_SEQUENCES: set[str] = set()  # the ops whose rules read the lengths of a slot's sequences, or give them


def rule(*op_types: str, needs: str | None = None) -> Callable[[Rule], Rule]:
    """Decorate what adjusts an op's slots and attributes in place. It may return another op to call, or the outputs.

    `needs` names the `pd_op` op that it relies on, if the table does not.
    """

    def register(function: Rule) -> Rule:
        _RULES.update(dict.fromkeys(op_types, (function, needs)))
        return function

    return register


def _signature(op_type: str) -> Signature | None:
    return legacy_signature(_ALIASES.get(op_type, op_type)) or signature(op_type)


def supports(op_type: str) -> bool:
    needs = _RULES[op_type][1] if op_type in _RULES else None
    declared = signature(needs) if needs else _signature(op_type)
    return custom_ops.find(op_type) is not None if declared is None else dialect.supports(declared.name)


def _find(table: dict[str, Any], argument: Argument) -> Any:
    """The table lacks the legacy names of newer ops, which differ from their own in case only."""
    if argument.legacy in table:
        return table[argument.legacy]
    plain = argument.name.replace("_", "")
    return next((value for key, value in table.items() if key.replace("_", "").lower() == plain), None)


def _argument(argument: Argument, inputs: Slots, attrs: Attrs) -> Any:
    if not argument.type:
        found = _find(inputs, argument) or None
        return found if argument.many or found is None else found[0]
    for slot in reversed(argument.legacy_overrides):
        if inputs.get(slot):
            return inputs[slot] if argument.many else inputs[slot][0]
    value = _find(attrs, argument)
    if value is None and inputs.get(argument.legacy):
        return inputs[argument.legacy][0]
    if argument.type == "dtype" and isinstance(value, int):
        return protobuf.DTYPES.get(value)
    if value is None and not isinstance(argument.default, (bool, int, float, str, tuple)):
        return _DEFAULTS.get(argument.name, False if argument.type == "bool" else None)
    return value


def call(op_type: str, inputs: Slots, attrs: Attrs) -> Slots:
    """The outputs by slot, without those that only Paddle's backward pass uses."""
    inputs, attrs = dict(inputs), dict(attrs)
    outcome = _RULES[op_type][0](inputs, attrs) if op_type in _RULES else None
    if isinstance(outcome, dict):
        return outcome
    declared = signature(outcome) if outcome else _signature(op_type)
    if declared is None:
        return custom_ops.call_by_slots(op_type, inputs, attrs)
    arguments = {each.name: _argument(each, inputs, attrs) for each in (*declared.operands, *declared.attributes)}
    outputs = {}
    for result, value in zip(declared.results, dialect.call(declared.name, arguments)):
        slot = result.legacy if result.legacy != result.name else result.name.title().replace("_", "")
        if value is not None:
            outputs[slot] = value if isinstance(value, list) else [value]
    return outputs


def _pd(name: str, **arguments: Any) -> Any:
    return dialect.call(name, arguments)[0]


def _out(value: Any) -> Slots:
    return {"Out": value if isinstance(value, list) else [value]}


_BINARY = ("add", "sub", "mul", "div", "pow", "max", "min", "mod", "floordiv")
_COMPARISONS = ("equal", "not_equal", "less_than", "less_equal", "greater_than", "greater_equal")


@rule(*[f"elementwise_{name}" for name in _BINARY], *_COMPARISONS)
def _align_at_axis(inputs: Slots, attrs: Attrs) -> None:
    """`axis` says where the shorter operand's axes start among the other's."""
    short, long = sorted("XY", key=lambda slot: inputs[slot][0].ndim)
    x, ndim, axis = inputs[short][0], inputs[long][0].ndim, attrs.get("axis", -1)
    if axis != -1 and 0 < x.ndim < ndim:
        inputs[short] = [mv.reshape(x, shape=(x.dims + (1,) * ndim)[: ndim - axis % ndim])]


@rule(*[f"reduce_{name}" for name in ("sum", "mean", "max", "min", "prod", "any", "all", "amax", "amin")])
def _reduce(inputs: Slots, attrs: Attrs) -> None:
    attrs["dim"] = () if attrs.get("reduce_all") else attrs.get("dim", (0,))


@rule("fill_constant")
def _fill_constant(inputs: Slots, attrs: Attrs) -> None:
    attrs["shape"] = inputs.get("ShapeTensor") or inputs.get("ShapeTensorList") or attrs.get("shape", ())
    _exact_value(inputs, attrs)


@rule("fill_constant_batch_size_like")
def _exact_value(inputs: Slots, attrs: Attrs) -> None:
    text = attrs.get("str_value")
    if inputs.get("ValueTensor"):
        attrs["value"] = inputs["ValueTensor"][0]
    elif text and text not in ("True", "False"):
        attrs["value"] = int(text) if text.lstrip("-").isdigit() else float(text)


def _values(attrs: Attrs) -> Any:
    names = ("values", *[f"{kind}_values" for kind in ("fp32", "fp64", "fp16", "int32", "int64", "bool")])
    return next((attrs[name] for name in names if attrs.get(name)), ())


@rule("assign_value")
def _assign_value(inputs: Slots, attrs: Attrs) -> str:
    attrs["values"] = _values(attrs)
    return "assign_value"


@rule("set_value")
def _set_value(inputs: Slots, attrs: Attrs) -> Slots | None:
    attrs["values"] = _values(attrs)
    if not inputs.get("ValueTensor"):
        return None
    bounds = {name: inputs.get(f"{name.title()}TensorList") or attrs[name] for name in ("starts", "ends", "steps")}
    axes = {name: attrs.get(name, ()) for name in ("axes", "decrease_axes", "none_axes")}
    return _out(_pd("set_value_with_tensor", x=inputs["Input"][0], values=inputs["ValueTensor"][0], **bounds, **axes))


@rule("cast")
def _cast(inputs: Slots, attrs: Attrs) -> None:
    attrs["dtype"] = attrs["out_dtype"]


@rule("range")
def _range(inputs: Slots, attrs: Attrs) -> None:
    attrs["dtype"] = inputs["Start"][0].dtype


@rule("split")
def _split(inputs: Slots, attrs: Attrs) -> str:
    attrs["axis"] = inputs.get("AxisTensor") or attrs.get("axis", 0)
    attrs["sections"] = inputs.get("SectionsTensorList") or attrs.get("sections")
    return "split_with_num" if attrs.get("num") else "split"


@rule("strided_slice")
def _strided_slice(inputs: Slots, attrs: Attrs) -> Slots:
    bounds = {
        name: inputs.get(f"{name.title()}Tensor") or inputs.get(f"{name.title()}TensorList") or attrs[name]
        for name in ("starts", "ends", "strides")
    }
    dropped = attrs.get("decrease_axis", ())
    pairs = zip(attrs["axes"], dialect.sizes(bounds["starts"]), dialect.sizes(bounds["ends"]), strict=True)
    bounds["ends"] = [mv.END if axis in dropped and start == -1 else end for axis, start, end in pairs]
    return _out(mv.squeeze(_pd("strided_slice", x=inputs["Input"][0], axes=attrs["axes"], **bounds), axis=dropped))


@rule("flatten", "flatten2", needs="reshape")
def _flatten(inputs: Slots, attrs: Attrs) -> Slots:
    x, axis = inputs["X"][0], attrs.get("axis", 1)
    return _out(mv.reshape(x, shape=(numel(x.dims[:axis]), numel(x.dims[axis:]))))


@rule("expand", needs="tile")
def _expand(inputs: Slots, attrs: Attrs) -> str:
    attrs["repeat_times"] = inputs.get("ExpandTimes") or inputs.get("expand_times_tensor") or attrs["expand_times"]
    return "tile"


@rule("expand_as")
def _expand_as(inputs: Slots, attrs: Attrs) -> Slots:
    x, target = inputs["X"][0], inputs["target_tensor"][0]
    return _out(mv.tile(x, repeat_times=tuple(to // size for size, to in zip(x.dims, target.dims, strict=True))))


@rule("one_hot")
def _one_hot_in_last_axis(inputs: Slots, attrs: Attrs) -> None:
    inputs["X"] = [mv.squeeze(inputs["X"][0], axis=(inputs["X"][0].ndim - 1,))]


@rule("tril_triu")
def _triangle(inputs: Slots, attrs: Attrs) -> str:
    return "tril" if attrs["lower"] else "triu"


@rule("pad2d", needs="pad3d")
def _pad2d(inputs: Slots, attrs: Attrs) -> Slots:
    top, bottom, left, right = dialect.sizes(inputs.get("Paddings") or attrs["paddings"])
    depth, layout = (1, "NDHWC") if attrs.get("data_format") == "NHWC" else (2, "NCDHW")
    mode = {"edge": "replicate"}.get(attrs["mode"], attrs["mode"])
    x, paddings = mv.unsqueeze(inputs["X"][0], axis=(depth,)), (left, right, top, bottom, 0, 0)
    padded = _pd("pad3d", x=x, paddings=paddings, mode=mode, pad_value=attrs.get("pad_value"), data_format=layout)
    return _out(mv.squeeze(padded, axis=(depth,)))


@rule("pool2d", "pool3d")
def _pool(inputs: Slots, attrs: Attrs) -> None:
    attrs.setdefault("exclusive", True)


@rule("conv2d", "depthwise_conv2d", "conv2d_transpose")
def _plain_convolution(inputs: Slots, attrs: Attrs) -> None:
    if inputs.get("Bias") or inputs.get("ResidualData") or attrs.get("fuse_activation") or attrs.get("fuse_relu"):
        raise NotImplementedError("it was fused by Paddle's optimizer; use the model as it was exported")


@rule("fc", needs="matmul_with_flatten")
def _fully_connected(inputs: Slots, attrs: Attrs) -> Slots:
    out = _pd("matmul_with_flatten", x=inputs["Input"][0], y=inputs["W"][0], x_num_col_dims=attrs["in_num_col_dims"])
    out = sum(inputs.get("Bias", []), out)
    return _out(_pd(attrs["activation_type"], x=out) if attrs.get("activation_type") else out)


@rule("hard_swish")
def _hard_swish(inputs: Slots, attrs: Attrs) -> Slots | None:
    x, (top, scale, offset) = inputs["X"][0], (attrs.get("threshold", 6), attrs.get("scale", 6), attrs.get("offset", 3))
    return None if (top, scale, offset) == (6, 6, 3) else _out(x * _pd("clip", x=x + offset, min=0, max=top) / scale)


@rule("swish")
def _swish(inputs: Slots, attrs: Attrs) -> Slots | None:
    x, beta = inputs["X"][0], attrs.get("beta", 1)
    return None if beta == 1 else _out(x * _pd("sigmoid", x=x * beta))


@rule("relu6")
def _relu6(inputs: Slots, attrs: Attrs) -> Slots | None:
    top = attrs.get("threshold", 6)
    return None if top == 6 else _out(_pd("hardtanh", x=inputs["X"][0], t_min=0, t_max=top))


@rule("lod_array_length", needs="array_length")
def _array_length(inputs: Slots, attrs: Attrs) -> str:
    return "array_length"


@rule("read_from_array", needs="array_read")
def _read_from_array(inputs: Slots, attrs: Attrs) -> Slots:
    return _out(_pd("array_read", array=inputs["X"][0], i=inputs["I"][0]))


@rule("write_to_array", needs="array_write_")
def _write_to_array(inputs: Slots, attrs: Attrs) -> Slots:
    """The array is among the outputs only, so the caller also passes it as the input `Out`."""
    return _out(_pd("array_write_", array=inputs["Out"][0], x=inputs["X"][0], i=inputs["I"][0]))
