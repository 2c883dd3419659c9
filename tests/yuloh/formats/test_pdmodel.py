"""Programs in the legacy format, built here op by op."""

import numpy as np
import pytest

import paddle
from yuloh.formats import legacy_ops, protobuf, records
from yuloh.formats.files import FormatError

X = np.arange(24, dtype="float32").reshape(2, 3, 4) - 5


def op(kind, inputs, outputs, **attrs):
    made = protobuf.message("Op")(type=kind)
    for side, slots in ((made.inputs, inputs), (made.outputs, outputs)):
        for slot, names in slots.items():
            side.add(name=slot, vars=names.split())
    for name, value in attrs.items():
        field = "block" if name == "sub_block" else {int: "int32", float: "float", bool: "bool"}[type(value)]
        made.attrs.add(name=name, type=protobuf.ATTRIBUTE_FIELDS.index(field), **{field: value})
    return made


def write(folder, ops, body=(), weights=None):
    """A `__model__` folder whose program maps the vector x to y."""
    program = protobuf.message("Program")()
    feed, fetch = op("feed", {}, {"Out": "x"}, col=0), op("fetch", {"X": "y"}, {}, col=0)
    block = program.blocks.add(ops=[feed, *ops, fetch])
    program.blocks.add(index=1, ops=body)
    for name in ("x", *(weights or ())):
        block.vars.add(
            name=name, persistable=name != "x", type={"kind": 7, "tensor": {"desc": {"dtype": 5, "dims": [-1]}}}
        )
    (folder / "__model__").write_bytes(program.SerializeToString())
    for name, value in (weights or {}).items():
        with open(folder / name, "wb") as stream:
            records.write_records(stream, [paddle.to_tensor(value)])
    return folder


def test_a_loop_reassigns_its_variables(tmp_path):
    test = [
        op("reduce_sum", {"X": "y"}, {"Out": "s"}, reduce_all=True),
        op("less_than", {"X": "s", "Y": "w"}, {"Out": "c"}),
    ]
    ops = [op("assign", {"X": "x"}, {"Out": "y"}), *test, op("while", {"Condition": "c"}, {}, sub_block=1)]
    layer = paddle.jit.load(
        write(tmp_path, ops, [op("scale", {"X": "y"}, {"Out": "y"}, scale=2.0), *test], {"w": [10.0]})
    )
    assert layer(paddle.to_tensor([1.0, 2.0])).tolist() == [4, 8]
    assert layer(paddle.to_tensor([11.0])).tolist() == [11]


def test_a_block_that_is_skipped_leaves_its_variables(tmp_path):
    ops = [
        op("assign", {"X": "x"}, {"Out": "y"}),
        op("greater_than", {"X": "x", "Y": "w"}, {"Out": "c"}),
        op("conditional_block", {"Cond": "c"}, {}, sub_block=1),
    ]
    layer = paddle.jit.load(write(tmp_path, ops, [op("square", {"X": "x"}, {"Out": "y"})], {"w": [0.0]}))
    assert [layer(paddle.to_tensor([x])).item() for x in (3.0, -3.0)] == [9, -3]


def test_every_missing_op_is_listed_at_load(tmp_path):
    write(tmp_path, [op("first_custom", {"X": "x"}, {"Out": "y"})], [op("second_custom", {}, {})])
    with pytest.raises(NotImplementedError, match="__model__ uses ops that yuloh lacks: first_custom, second_custom"):
        paddle.jit.load(tmp_path)


def test_a_broken_program_is_refused_with_its_path(tmp_path):
    with pytest.raises(FormatError, match="__model__ cannot run op 1 of block 0, relu: 'nothing' is missing"):
        paddle.jit.load(write(tmp_path, [op("relu", {"X": "nothing"}, {"Out": "y"})]))
    with pytest.raises(FormatError, match="does not follow it"):
        paddle.jit.load(write(tmp_path, [op("while", {"Condition": "x"}, {}, sub_block=0)]))


@pytest.mark.parametrize(
    "kind, inputs, attrs, want",
    [
        ("elementwise_sub", {"X": X, "Y": X[0, :, 0]}, {"axis": 1}, X - X[0, :, :1]),
        ("reduce_max", {"X": X}, {"dim": (1,), "reduce_all": True}, X.max()),
        ("reshape2", {"X": X, "Shape": np.int32([0, -1])}, {"shape": (1,)}, X.reshape(2, 12)),
        ("flatten2", {"X": X}, {"axis": 2}, X.reshape(6, 4)),
        ("expand", {"X": X}, {"expand_times": (1, 2, 1)}, np.tile(X, (1, 2, 1))),
        ("matmul", {"X": X, "Y": X}, {"transpose_Y": True, "alpha": 0.5}, X @ X.swapaxes(1, 2) / 2),
        ("mul", {"X": X, "Y": X.reshape(12, 2)}, {}, X.reshape(2, 12) @ X.reshape(12, 2)),
        ("slice", {"Input": X}, {"axes": (1,), "starts": (-1,), "ends": (0,), "decrease_axis": (1,)}, X[:, -1]),
        ("strided_slice", {"Input": X}, {"axes": (2,), "starts": (3,), "ends": (-1,), "strides": (-2,)}, X[..., ::-2]),
        (
            "fill_constant",
            {},
            {"shape": (1,), "dtype": 3, "value": 0.0, "str_value": str(2**60 + 1)},
            np.int64([2**60 + 1]),
        ),
        ("one_hot", {"X": np.int64([[1], [0]])}, {"depth": 2}, np.float32([[0, 1], [1, 0]])),
        ("lookup_table", {"W": X[0], "Ids": np.int64([[2], [0]])}, {}, X[0][[2, 0]]),
        ("relu6", {"X": X}, {"threshold": 2.0}, X.clip(0, 2)),
        ("tril_triu", {"X": X}, {"lower": False, "diagonal": 1}, np.triu(X, 1)),
        (
            "pad2d",
            {"X": X[None]},
            {"paddings": (1, 0, 0, 2), "mode": "edge"},
            np.pad(X[None], [(0, 0), (0, 0), (1, 0), (0, 2)], "edge"),
        ),
        ("nearest_interp", {"X": X[None]}, {"scale": 2.0, "align_corners": False}, X[None].repeat(2, 2).repeat(2, 3)),
        (
            "fake_quantize_dequantize_abs_max",
            {"X": np.float32([-7, 2.5, 0.4])},
            {"bit_length": 4},
            np.float32([-7, 3, 0]),
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_legacy_meanings(kind, inputs, attrs, want):
    (got,) = legacy_ops.call(kind, {slot: [paddle.to_tensor(x)] for slot, x in inputs.items()}, attrs)["Out"]
    np.testing.assert_array_equal(got.numpy(), want, strict=True)


@pytest.mark.parametrize(
    ("top", "levels"), [(448, [-448, -288, 2.25, 72, 416]), (57344, [-57344, -32768, 256, 10240, 57344])]
)
def test_a_model_quantized_to_float8_rounds_as_paddle_does(top, levels):
    def call(kind, x):
        inputs = {"X": [x], "Scale": [paddle.to_tensor([2.0])], "ZeroPoint": [paddle.zeros([1])]}
        return legacy_ops.call(kind, inputs, {"quant_axis": -1, "qmin": -top, "qmax": top})["Y"][0]

    quantized = call("quantize_linear", paddle.to_tensor([-3, -1.234, 0.01, 0.3337, 1.9]))
    assert quantized.tolist() == levels
    np.testing.assert_allclose(call("dequantize_linear", quantized), np.array(levels) * 2 / top, rtol=1e-6)
