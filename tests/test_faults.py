"""What must hold when the machine, or the scale of a job, is unkind."""

import concurrent.futures
import signal
import subprocess
import sys
import textwrap
import time

import numpy as np
import pytest

import paddle
from paddle import nn


def python(source, **options):
    return subprocess.Popen(
        [sys.executable, "-c", textwrap.dedent(source)], stdout=subprocess.PIPE, text=True, **options
    )


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.parametrize(
    "save",
    [
        "paddle.save(layer.state_dict(), 'model.pdparams')",
        "paddle.save(layer.state_dict(), 'model.safetensors', safetensors=True)",
        "paddle.jit.save(layer, 'model', spec)",
        "paddle.onnx.export(layer, 'model', spec)",
    ],
)
def test_a_full_disk_leaves_the_files_that_were_there(tmp_path, save):
    child = python(
        f"""
        import pathlib, resource, signal, paddle
        files = lambda: {{path.name: path.read_bytes() for path in pathlib.Path().iterdir()}}
        layer, spec = paddle.nn.Linear(4, 4), [paddle.static.InputSpec([1, 4])]
        {save}
        before, layer = files(), paddle.nn.Linear(4, 100_000)
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, -1))
        try:
            {save}
        except OSError:
            print(bool(before) and files() == before)
        """,
        cwd=tmp_path,
    )
    assert child.communicate(timeout=120)[0] == "True\n"


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_an_interrupted_run_can_go_on():
    child = python(
        """
        import signal, paddle
        signal.signal(signal.SIGINT, signal.default_int_handler)
        x = paddle.ones([300, 300])
        step = paddle.jit.to_static(lambda x: (x @ x).tanh().sum(), full_graph=True)
        step(x)
        for _ in range(5):
            try:
                print(flush=True)
                while True:
                    step(x)
            except KeyboardInterrupt:
                pass
        print(step(x).item())
        """
    )
    for pause in range(5):
        child.stdout.readline()
        time.sleep(0.01 * (pause + 1))
        child.send_signal(signal.SIGINT)
    assert child.communicate(timeout=120)[0] == "90000.0\n"


def test_threads_train_and_serve_at_once():
    weight = np.random.default_rng(0).standard_normal((64, 64), "float32") / 8
    x = paddle.ones([512, 64])

    def work(number):
        own = paddle.to_tensor(weight, stop_gradient=False)
        found = []
        for _ in range(10):
            with paddle.set_grad_enabled(number % 2 == 0):
                out = nn.functional.relu(x @ own).mean()
            found.append(paddle.grad(out, own)[0].numpy() if number % 2 == 0 else out.stop_gradient)
        return found

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        results = list(pool.map(work, range(8)))
    wanted = np.broadcast_to((weight.sum(0) > 0) / 64, (4, 10, 64, 64))
    np.testing.assert_allclose(results[::2], wanted, rtol=1e-5)
    assert np.all(results[1::2])


@pytest.mark.parametrize("compiled", [False, True])
def test_a_deep_graph_needs_no_deep_stack(compiled):
    """The manual's reliability page has the command for 100,000 ops."""

    def chain(x):
        for _ in range(1500):
            x = (x + 1).T
        return x

    x = paddle.zeros([2, 2], requires_grad=True)
    out = (paddle.jit.to_static(chain, full_graph=True) if compiled else chain)(x)
    out.sum().backward()
    assert out.tolist() == [[1500] * 2] * 2 and x.grad.tolist() == [[1] * 2] * 2
