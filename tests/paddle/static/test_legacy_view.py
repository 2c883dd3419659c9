"""What tools that were written for Paddle 2's programs read of them."""

import pytest

import paddle
from paddle import nn, static
from paddle.base.dygraph.base import _to_static_mode_guard_


@pytest.fixture
def ops():
    model = nn.Sequential(nn.Conv2D(2, 2, 1, groups=2), nn.AvgPool2D(2), nn.Dropout(), nn.Flatten(), nn.Linear(2, 3))
    paddle.enable_static()
    with static.program_guard(program := static.Program()), _to_static_mode_guard_():
        model(static.data("x", [1, 2, 2, 2]))
    return [op for op in program.global_block().ops if op.output_arg_names]


def test_a_layer_shows_the_legacy_ops(ops):
    assert " ".join(op.type for op in ops) == (
        "depthwise_conv2d reshape2 elementwise_add pool2d dropout flatten_contiguous_range matmul_v2 elementwise_add"
    )
    assert [op.idx for op in ops] == sorted({op.idx for op in ops})


def test_slots_and_attributes_have_their_legacy_names(ops):
    conv, reshape, add, pool, dropout = ops[:5]
    assert (conv.input_names, conv.output_names, conv.input("Input")) == (["Input", "Filter"], ["Output"], ["x"])
    assert add.input("X") == conv.output("Output") and reshape.output("XShape") == reshape.input("X")
    assert (pool.attr("ksize"), add.attr("axis"), dropout.input_arg_names) == ([2, 2], -1, pool.output("Out"))


def test_a_name_finds_its_latest_value():
    paddle.enable_static()
    with static.program_guard(program := static.Program()):
        first, second = (static.data("x", [1]) * n for n in (2, 3))
        for value in (first, second):
            value.name = "y"
            assert program.global_block().var("y").is_same(value)
