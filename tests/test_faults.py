"""What must hold when the machine, or the scale of a job, is unkind."""

import concurrent.futures
import contextlib
import errno
import functools
import itertools
import os
import signal
import subprocess
import sys
import textwrap
import threading
import time
import warnings
from pathlib import Path

import numpy as np
import pytest

import paddle
from paddle import nn
from yuloh.capture.variants import Turns


def python(source, **options):
    return subprocess.Popen(
        [sys.executable, "-c", textwrap.dedent(source)], stdout=subprocess.PIPE, text=True, **options
    )


SAVES = {
    "save": "paddle.save(layer.state_dict(), 'model.pdparams')",
    "safetensors": "paddle.save(layer.state_dict(), 'model.safetensors')",
    "async_save": "paddle.async_save(layer.state_dict(), 'model.pdparams'); paddle.clear_async_save_task_queue()",
    "jit.save": "paddle.jit.save(layer, 'model', [static.InputSpec([1, 4])])",
    "onnx.export": "paddle.onnx.export(layer, 'model', [static.InputSpec([1, 4])])",
    "Model.save": "model.save('model')",
    "save_state_dict": "paddle.distributed.save_state_dict(layer.state_dict(), '.')",
    "static.save": "static.save(static.default_main_program(), 'model')",
    "save_inference_model": "static.save_inference_model('model', x, out, executor)",
}


def trained(width, in_program):
    """The names that a line of `SAVES` uses, after one step of training."""
    names = {"paddle": paddle, "static": paddle.static}
    if not in_program:
        model = paddle.Model(layer := nn.Linear(4, width))
        model.prepare(paddle.optimizer.Adam(parameters=layer.parameters()), nn.MSELoss())
        model.train_batch([np.ones((1, 4), "float32")], [np.ones((1, width), "float32")])
        return names | {"layer": layer, "model": model}
    x, executor = paddle.static.data("x", [1, 4]), paddle.static.Executor()
    paddle.optimizer.Adam().minimize((out := paddle.static.nn.fc(x, width)).sum())
    executor.run(paddle.static.default_startup_program())
    return names | {"x": x, "out": out, "executor": executor}


@pytest.fixture(params=SAVES)
def save(request, tmp_path, monkeypatch):
    """A save, ready to replace the files of a smaller model in the current folder."""
    if not hasattr(os, "fork"):
        pytest.skip("needs fork, signals and a limit on the size of files")
    monkeypatch.chdir(tmp_path)
    line = SAVES[request.param]
    in_program = line.startswith("static")
    with contextlib.ExitStack() as stack:
        for width in (4, 1000):
            if in_program:
                stack.enter_context(paddle.pir_utils.IrGuard())
                stack.enter_context(paddle.static.scope_guard(paddle.static.Scope()))
            ready = functools.partial(exec, line, trained(width, in_program))
            if width == 4:
                ready()
        yield ready


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def exit_code(function):
    """Of a forked child that runs `function`: 0 if that returns, and the number of its OSError if it has one."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # about forking with threads
        pid = os.fork()
    if not pid:
        code, sys.dont_write_bytecode = 255, True  # Python keeps a cached module that a limit has cut short
        try:
            signal.alarm(60)
            function()
            code = 0
        except OSError as error:
            code = error.errno
        finally:
            os._exit(code)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


@pytest.mark.parametrize("killed", [False, True], ids=["full disk", "kill"])
def test_a_save_that_stops_while_writing_leaves_the_files_that_were_there(save, killed):
    import resource

    def limited(size):
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if killed else signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
        save()

    before = contents()
    has_optimizer = any(name.endswith(".pdopt") for name in before)
    for size in (100, 15_000, *[30_000] * has_optimizer):  # the last has room for the weights, but not their moments
        assert exit_code(functools.partial(limited, size)) == (-signal.SIGXFSZ if killed else errno.EFBIG)
        assert {name: data for name, data in contents().items() if not (killed and name.endswith(".partial"))} == before


def test_a_save_that_is_killed_between_its_renames_loses_nothing_and_mixes_nothing(save):
    def killed_at(step):
        calls, replace = itertools.count(), os.replace
        os.replace = lambda *paths: os.kill(os.getpid(), signal.SIGKILL) if next(calls) == step else replace(*paths)
        save()

    before = contents()
    for step in itertools.count():
        if not (code := exit_code(functools.partial(killed_at, step))):
            break
        assert code == -signal.SIGKILL
        after = contents()
        assert len({after[name] == data for name, data in before.items() if name in after}) < 2
        if missing := before.keys() - after.keys():
            with pytest.raises(FileNotFoundError, match="A save was interrupted"):
                paddle.jit.load("model") if "model.json" in missing else paddle.load("model.pdparams")
        for path in list(Path().glob("*.previous")):
            path.replace(path.stem)
        assert contents().items() >= before.items()
    assert step and not contents().items() >= before.items()


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("waiting", ["in the loader", "in the loop"])
def test_ctrl_c_leaves_no_worker_of_a_loader_behind(waiting):
    child = python(
        f"""
        import os, signal, time, paddle
        signal.signal(signal.SIGINT, signal.default_int_handler)
        class Slow(paddle.io.Dataset):
            def __len__(self):
                return 100
            def __getitem__(self, index):
                time.sleep(100 * (index > 1))
                return os.getpid()
        batches = iter(paddle.io.DataLoader(Slow(), num_workers=2))
        print(next(batches).item(), next(batches).item(), flush=True)
        next(batches) if {waiting == "in the loader"} else time.sleep(100)
        """,
        start_new_session=True,
        stderr=subprocess.PIPE,
    )
    workers = list(map(int, child.stdout.readline().split()))
    time.sleep(0.05)
    os.killpg(child.pid, signal.SIGINT)  # as a terminal does
    assert child.communicate(timeout=60)[1].count("KeyboardInterrupt") == 1
    assert len(workers) == 2
    with pytest.raises(ProcessLookupError):
        os.killpg(child.pid, 0)


@pytest.mark.parametrize("server", ["one predictor", "clones", "a loaded layer"])
def test_eight_threads_on_one_model_get_their_own_answers(server, tmp_path):
    layer = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 64))
    paddle.jit.save(layer, tmp_path / "model", [paddle.static.InputSpec([None, 64], name="x")])
    shared = paddle.inference.create_predictor(paddle.inference.Config(tmp_path))
    loaded, start = paddle.jit.load(tmp_path / "model"), threading.Barrier(8, timeout=60)
    first, first_bias, second, second_bias = (x.numpy().astype("float64") for x in layer.parameters())

    def work(seed):
        predictor, random = shared.clone() if server == "clones" else shared, np.random.default_rng(seed)
        start.wait()
        for _ in range(20):
            x = random.standard_normal((random.choice([1, 300, 301 + seed]), 64), "float32")
            if server == "a loaded layer":
                found = loaded(paddle.to_tensor(x)).numpy()
            else:
                predictor.get_input_handle("x").copy_from_cpu(x)
                predictor.run()
                found = predictor.get_output_handle("fetch_name_0").copy_to_cpu()
            np.testing.assert_allclose(found, np.maximum(x @ first + first_bias, 0) @ second + second_bias, atol=1e-4)

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


def test_threads_that_call_a_function_first_at_once_share_one_trace(monkeypatch):
    function, together = paddle.jit.to_static(lambda x: x + 1, full_graph=True), threading.Barrier(8, timeout=60)
    tracing, made = Turns.tracing, []
    monkeypatch.setattr(Turns, "tracing", lambda turns: (together.wait(), tracing(turns))[1])
    new_trace = function._new_trace
    monkeypatch.setattr(function, "_new_trace", lambda *given: made.append(given) or new_trace(*given))
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda n: function(paddle.full([], n)).item(), range(8)))
    assert (found, len(made)) == (list(range(1, 9)), 1)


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
def test_threads_that_share_a_model_lose_no_gradient(compiled):
    layer, x, start, hooked = nn.Linear(256, 128), paddle.ones([4, 256]), threading.Barrier(8), []
    layer.bias.register_hook(lambda grad: hooked.append(1))
    forward = paddle.jit.to_static(lambda x: layer(x), full_graph=True) if compiled else layer
    forward(x).sum().backward()

    def work(_):
        start.wait()
        for _ in range(10):
            forward(x).sum().backward()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with concurrent.futures.ThreadPoolExecutor(8) as pool:
            list(pool.map(work, range(8)))
    finally:
        sys.setswitchinterval(interval)
    assert (layer.weight.grad == 4 * 81).all() and (layer.bias.grad == 4 * 81).all() and len(hooked) == 81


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
