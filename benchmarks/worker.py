"""One contender on one workload: sets up, prints a result to compare, then times a round per input line."""

from __future__ import annotations

import importlib
import json
import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from loops import LOOPS, adamw, learner
from networks import Networks as Models

Step = Callable[[], Any]
THREADS = int(os.environ.get("OMP_NUM_THREADS", "1"))

NETWORKS: dict[str, tuple[Callable[[Models], Any], tuple[int, ...]]] = {
    "mlp": (Models.mlp, (64, 784)),
    "resnet18": (lambda m: m.resnet([2, 2, 2, 2], False), (8, 3, 128, 128)),
    "transformer": (lambda m: m.encoder(4, 256, 4), (8, 128, 256)),
    "lstm": (lambda m: m.lstm(256), (32, 64, 256)),
    "resnet50": (lambda m: m.resnet([3, 4, 6, 3], True), (1, 3, 224, 224)),
    "mobilenet_v2": (Models.mobilenet_v2, (1, 3, 224, 224)),
    "bert_base": (lambda m: m.encoder(12, 768, 12), (1, 128, 768)),
    "yolo": (Models.yolo, (1, 3, 640, 640)),
    "whisper": (Models.whisper, (1, 80, 3000)),
    "speller": (Models.speller, (1, 256, 96)),
    "unet": (Models.unet, (4, 3, 64, 64)),
    "mobilenet": (Models.mobilenet_v2, (8, 3, 128, 128)),
}
OCR_SHAPES = {"ocr_det": (1, 3, 736, 960), "ocr_rec": (6, 3, 48, 320)}


def sample(shape: tuple[int, ...]) -> np.ndarray:
    return np.random.default_rng(1).standard_normal(shape, np.float32)


def tiny_ops(lib: Any) -> Step:
    """Dispatch overhead: 300 operations on 8 numbers, and their gradients."""
    x = Models(lib).tensor(sample((8,)))
    x.requires_grad = True

    def step() -> Any:
        y = x
        for _ in range(100):
            y = lib.tanh(y * x + x)
        y.sum().backward()
        return y.detach().numpy()

    return step


def fit_a_line(paddle: Any) -> Step:
    """Executor overhead: one SGD step of a 13-feature regression."""
    paddle.enable_static()
    x, y = paddle.static.data("x", [None, 13]), paddle.static.data("y", [None, 1])
    prediction = paddle.static.nn.fc(x, 1, weight_attr=paddle.nn.initializer.Constant(0.1))
    loss = paddle.nn.functional.square_error_cost(prediction, y).mean()
    paddle.optimizer.SGD(0.001).minimize(loss)
    executor, feed = paddle.static.Executor(paddle.CPUPlace()), {"x": sample((20, 13)), "y": sample((20, 1))}
    executor.run(paddle.static.default_startup_program())
    return lambda: executor.run(feed=feed, fetch_list=[loss])[0]


def train(lib: Any, network: str, mode: str) -> Step:
    models, (build, shape) = Models(lib), NETWORKS[network]
    model, x, labels = build(models), models.tensor(sample(shape)), models.tensor(np.arange(shape[0]) % 10)
    if mode == "eager":
        forward = model
    else:
        forward = lib.compile(model) if models.is_torch else lib.jit.to_static(model, full_graph=mode == "compiled")
    learn = learner(models, adamw(models, model))
    return lambda: learn(lib.nn.functional.cross_entropy(forward(x), labels))


def input_of(network: str) -> np.ndarray:
    return sample(OCR_SHAPES.get(network) or NETWORKS[network][1])


def ocr_program(network: str, folder: Path) -> Path:
    return next(folder.glob(f"**/ch_PP-OCRv4_{network[4:]}_infer/inference.pdmodel"))


def paddle_file(network: str, folder: Path) -> Path:
    if network in OCR_SHAPES:
        return ocr_program(network, folder)
    subprocess.run([sys.executable, "-B", Path(__file__).with_name("exporting.py"), network, "."], check=True)
    return Path("model.json")


def paddle_predictor(paddle: Any, program: Path, x: np.ndarray, narrow: bool) -> Step:
    config = importlib.import_module("paddle.inference").Config(str(program), str(program.with_suffix(".pdiparams")))
    if os.environ.get("BENCH_NO_ONEDNN"):
        config.disable_mkldnn()
    else:
        config.enable_mkldnn()
    if narrow:
        config.enable_mkldnn_bfloat16()
    config.set_cpu_math_library_num_threads(THREADS)
    config.disable_glog_info()
    predictor = paddle.inference.create_predictor(config)
    source = predictor.get_input_handle(predictor.get_input_names()[0])

    def step() -> np.ndarray:
        source.copy_from_cpu(x)
        predictor.run()
        return predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()

    return step


def onnx_file(network: str, x: np.ndarray, folder: Path) -> str:
    if network in OCR_SHAPES:
        return str(next(folder.glob(f"**/ch_PP-OCRv4_{network[4:]}_infer.onnx")))
    path = folder / f"{network}.onnx"
    if not path.exists():
        torch = importlib.import_module("torch")
        torch.onnx.export(NETWORKS[network][0](Models(torch)).eval(), (torch.from_numpy(x),), path, dynamo=False)
    return str(path)


def infer(library: str, network: str, folder: Path, mode: str) -> Step:
    """For int8, `folder` holds what `exporting.py` wrote."""
    lib, x, narrow = importlib.import_module(library), input_of(network), mode == "bfloat16"
    if library == "paddle":
        return paddle_predictor(
            lib, folder / "model.json" if mode == "int8" else paddle_file(network, folder), x, narrow
        )
    path = str(folder / "model.onnx") if mode == "int8" else onnx_file(network, x, folder)
    if library == "onnxruntime":
        options = lib.SessionOptions()
        options.intra_op_num_threads = THREADS
        session = lib.InferenceSession(path, options)
        feed = {session.get_inputs()[0].name: x}
        return lambda: session.run(None, feed)[0]
    settings = {"INFERENCE_NUM_THREADS": THREADS, "INFERENCE_PRECISION_HINT": "bf16" if narrow else "f32"}
    model = lib.Core().compile_model(path, "CPU", settings)
    return lambda: model(x)[0]


def set_up(library: str, workload: str, folder: Path) -> Step:
    mode, name = workload.split("/")
    if mode in ("infer", "bfloat16", "int8"):
        return infer(library, name, folder, mode)
    lib = importlib.import_module(library)
    if workload in LOOPS:
        return LOOPS[workload](lib)
    if name in NETWORKS:
        return train(lib, name, mode)
    return {"tiny_ops": tiny_ops, "fit_a_line": fit_a_line}[name](lib)


def median_seconds(step: Step) -> float:
    times: list[float] = []
    while len(times) < 2 or sum(times) < 0.3:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # libraries print too
    start = time.perf_counter()
    step = set_up(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
    step()
    first = time.perf_counter() - start
    result = np.ravel(step()).astype(float)
    print(
        json.dumps({"first": first, "result": np.sort(result)[:: -max(1, result.size // 256)].tolist()}), file=replies
    )
    for _ in sys.stdin:
        seconds = median_seconds(step)
        print(
            json.dumps({"seconds": seconds, "peak_kb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss}),
            file=replies,
        )


if __name__ == "__main__":
    main()
