import inspect
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from cpp_compiler import COMPILER

import paddle
from paddle import testing
from paddle.static import InputSpec
from paddle.utils import cpp_extension
from yuloh.ops import custom

pytestmark = pytest.mark.skipif(not shutil.which(COMPILER), reason=f"needs the C++ compiler {COMPILER}")

QUICKLY = [] if os.name == "nt" else ["-O0", "-g0"]
X = np.linspace(-1, 2, 6, dtype=np.float32).reshape(2, 3)
ATTRS = (True, -3, 1 << 40, "桨", [4, 5], [0.5], [], ["a", "b"])


@pytest.fixture(scope="module")
def ops(tmp_path_factory):
    sources = [Path(__file__).with_name("custom_ops.cc"), "kernels.cu"]
    with pytest.warns(UserWarning, match=r"not built: .*kernels\.cu"):
        return cpp_extension.load("mine", sources, QUICKLY, build_directory=tmp_path_factory.mktemp("构建 here"))


def test_an_op_has_its_values_and_two_orders_of_gradients_in_every_mode(ops):
    testing.check_output(lambda x: ops.cube(x, 2.0), [X], 2 * X**3)
    testing.check_gradients(lambda x: ops.cube(x, factor=2), [X.astype(np.float64)], order=2)
    assert str(inspect.signature(ops.cube)) == "(x, factor)"


def test_half_floats_round_as_numpy_does(ops):
    x = np.arange(1 << 16).astype(np.uint16).view(np.float16)
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(ops.cube(paddle.to_tensor(x), 1.0).numpy(), x * x * x)


def test_lists_optional_inputs_and_strided_ones(ops):
    testing.check_output(lambda x, y: ops.join([x, y.T], None)[0], [X, X.T.copy()], np.concatenate([X, X]))
    testing.check_gradients(lambda x, y: ops.join([x, y], None)[0] ** 2, [X, X[:1]])
    out, rows = ops.join([paddle.to_tensor(X)], paddle.ones([3]))
    assert (out.tolist(), rows.tolist(), rows.dtype) == ((X + 1).tolist(), [2], paddle.int32)


def test_an_op_in_place(ops):
    def twice(x, y):
        target = x * 1
        assert ops.add_twice(target, y) is target
        return target * target

    for function in (twice, paddle.jit.to_static(twice, full_graph=True)):
        x, y = (paddle.to_tensor(each, stop_gradient=False) for each in (X, X * 2))
        function(x, y).sum().backward()
        np.testing.assert_allclose([x.grad, y.grad], [10 * X, 20 * X], rtol=1e-6)


def test_each_kind_of_attribute_arrives_and_an_eager_call_needs_no_shapes(ops):
    out = ops.echo(paddle.to_tensor(X, stop_gradient=False), *ATTRS)
    assert (out.tolist(), out.stop_gradient) == ([1, -3, 1 << 40, 3, 5, 0.5, 0, ord("b")], True)
    with pytest.raises(ValueError, match=r"echo: its kernel gave the shape \[8\]"):
        paddle.jit.to_static(lambda x: ops.echo(x, *ATTRS), full_graph=True)(paddle.to_tensor(X))


def test_a_kernel_may_keep_a_tensor(ops):
    x = paddle.full([2, 2], 3.0)
    assert ops.with_last(x, paddle.eye(2)).tolist() == [[3, 3]] * 2
    x.zero_()
    assert paddle.jit.to_static(ops.with_last)(paddle.eye(2), x).tolist() == [[3, 3]] * 2
    with pytest.raises(OSError, match="with_last: matmul"):
        ops.with_last(paddle.ones([5, 5]), x)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda ops, x: ops.cube(x, 0), OSError, r"cube: the factor is 0 \(.*custom_ops.cc:\d+\)"),
        (lambda ops, x: ops.cube(x.astype("int32"), 1), OSError, "no kernel for the type int32"),
        (lambda ops, x: ops.above(x[0].astype("float64"), 1), OSError, "reads a tensor of float64 as float32"),
        (lambda ops, x: ops.cube(x, "1"), TypeError, "attribute factor"),
        (lambda ops, x: ops.cube(None, 1), TypeError, "input X must be a tensor"),
        (lambda ops, x: ops.echo(x, True, 1 << 31, *ATTRS[2:]), ValueError, "does not hold"),
    ],
)
def test_a_bad_call_is_an_exception(ops, call, error, message):
    with pytest.raises(error, match=message):
        call(ops, paddle.to_tensor(X))


def test_a_saved_model_runs_once_its_ops_are_loaded(ops, tmp_path, monkeypatch):
    class Model(paddle.nn.Layer):
        def forward(self, x):
            joined, rows = ops.join([ops.cube(x, 2.0), x], None)
            return ops.above(ops.add_twice(joined * 1, joined).flatten(), 0.5) + 1, rows

    paddle.jit.save(Model(), tmp_path / "m", [InputSpec([None, 3])])
    predictor = paddle.inference.create_predictor(paddle.inference.Config(str(tmp_path), "m"))
    for x in (X, X[:1], np.tile(X, (3, 1))):
        want = np.sort(3 * np.concatenate([2 * x**3, x]), None)[::-1]
        for found, rows in (paddle.jit.load(tmp_path / "m")(paddle.to_tensor(x)), predictor.run([paddle.to_tensor(x)])):
            np.testing.assert_allclose(found, want[want > 0.5] + 1, rtol=1e-6)
            assert rows.tolist() == [2 * len(x)]
    monkeypatch.delitem(custom.LOADED, "cube")
    with pytest.raises(NotImplementedError, match=r"custom_op\.cube"):
        paddle.jit.load(tmp_path / "m")


def test_an_op_is_found_by_its_name(ops):
    x, helper = paddle.to_tensor(X), paddle.base.layer_helper.LayerHelper("cube")
    out = helper.create_variable_for_type_inference("float32")
    helper.append_op("cube", {"X": x}, {"Out": out}, {"factor": 1.0})
    np.testing.assert_allclose([out, *paddle._C_ops._run_custom_op("cube", x, 1.0)], [X**3] * 2, rtol=1e-6)


def test_a_changed_header_is_built_again_and_an_unchanged_one_is_not(tmp_path, monkeypatch):
    built = []
    monkeypatch.setattr(cpp_extension.cpp_extension, "_build", lambda _, path, verbose: built.append(path.touch(0o644)))
    monkeypatch.setattr(cpp_extension.cpp_extension, "functions_of", lambda path: {})
    (tmp_path / "op.cc").write_text('#include "outer.h"')
    (tmp_path / "outer.h").write_text('#include "inner.h"')
    for text in ("// 1", "// 1", "// 2"):
        (tmp_path / "inner.h").write_text(text)
        cpp_extension.load("op", [tmp_path / "op.cc"], build_directory=tmp_path / "build")
    assert len(built) == 2


def test_setup_makes_a_module(tmp_path):
    (tmp_path / "op.cc").write_text(
        """#include "paddle/extension.h"
        std::vector<paddle::Tensor> OnGpu(const paddle::Tensor& x);
        std::vector<paddle::Tensor> Flip(const paddle::Tensor& x) { if (x.is_cpu()) return {-x}; return OnGpu(x); }
        PD_BUILD_OP(flip_sign).Inputs({"X"}).Outputs({"Out"}).SetKernelFn(PD_KERNEL(Flip));"""
    )
    (tmp_path / "setup.py").write_text(
        "from paddle.utils.cpp_extension import CppExtension, setup\n"
        f"setup(name='signs', ext_modules=CppExtension(['op.cc'], extra_compile_args={{'cxx': {QUICKLY}}}))"
    )
    subprocess.run([sys.executable, "setup.py", "-q", "build", "--build-lib", "lib"], cwd=tmp_path, check=True)
    script = "import paddle, signs; print(signs.flip_sign(paddle.ones([2])).tolist())"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path / "lib").strip() == b"[-1.0, -1.0]"
