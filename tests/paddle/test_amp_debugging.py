import csv

import pytest

import paddle
from paddle.amp import debugging


@pytest.fixture(autouse=True)
def _unchecked_afterwards():
    yield
    debugging.disable_tensor_checker()


def test_the_checker_names_the_op_in_its_steps():
    config, zero = (
        debugging.TensorCheckerConfig(True, skipped_op_list=["elementwise_div"], debug_step=[2, 3]),
        paddle.zeros([2]),
    )
    debugging.enable_tensor_checker(config)
    assert zero.log().isinf().all()
    debugging.enable_tensor_checker(config)
    assert (zero / zero).isnan().all()
    with pytest.raises(RuntimeError, match="log has 0 NaN and 2 infinite"):
        zero.log()


def test_two_runs_are_compared(tmp_path):
    for dtype in ("float32", "float16"):
        x = paddle.full([1], 12, dtype)
        debugging.enable_tensor_checker(
            debugging.TensorCheckerConfig(True, debugging.DebugMode.CHECK_ALL, tmp_path / dtype)
        )
        x.exp()
        debugging.disable_tensor_checker()
    debugging.compare_accuracy(tmp_path / "float32", tmp_path / "float16", tmp_path / "out.csv")
    (row,) = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert (row["op"], row["inf 1"], row["inf 2"]) == ("exp", "0", "1")


def test_ops_are_counted_by_type(capsys):
    x, half = paddle.ones([2, 2]), paddle.ones([2, 2], "float16")
    with debugging.collect_operator_stats():
        x @ x @ x, half @ half
    assert capsys.readouterr().out.split()[5:] == ["matmul", "1", "0", "2", "0"]


def test_a_layer_checks_its_outputs():
    class Root(paddle.nn.Layer):
        forward = debugging.check_layer_numerics(lambda self, x: x.sqrt())

    with pytest.raises(RuntimeError, match="an output of Root has 1 NaN"):
        Root()(paddle.to_tensor([-1.0, 1.0]))
