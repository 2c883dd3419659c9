"""Time the predictor on one network in float32, with bfloat16 switched on, and quantized to int8.

python benchmarks/narrow.py [resnet50 bert_base mobilenet_v2] [--threads 1]
"""

import argparse
import functools
import statistics
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

from models import Models
from worker import NETWORKS, sample

import paddle
from paddle import inference
from paddle.quantization import PTQ, QuantConfig, observers


def served(model: Any, x: Any, threads: int, switch: str | None = None) -> Callable[[], Any]:
    with tempfile.TemporaryDirectory() as folder:
        prefix = Path(folder, "model")
        paddle.jit.save(model, str(prefix), [paddle.static.InputSpec(x.shape)])
        config = inference.Config(f"{prefix}.json", f"{prefix}.pdiparams")
        config.set_cpu_math_library_num_threads(threads)
        if switch:
            getattr(config, switch)()
        return functools.partial(inference.create_predictor(config).run, [x])


def measure(name: str, threads: int) -> None:
    build, shape = NETWORKS[name]
    model, x = build(Models(paddle)).eval(), paddle.to_tensor(sample(shape))
    runs = {"float32": served(model, x, threads), "bfloat16": served(model, x, threads, "enable_onednn_bfloat16")}
    ptq = PTQ(QuantConfig(observers.AbsmaxObserver(), observers.AbsmaxObserver()))
    watched = ptq.quantize(model)
    with paddle.no_grad():
        watched(x)
    runs["int8"] = served(ptq.convert(watched), x, threads, "enable_onednn_int8")
    results = [run()[0] for run in runs.values()]
    rounds = [[timeit.timeit(run, number=3) / 3 for run in runs.values()] for _ in range(7)]
    seconds = [statistics.median(times) for times in zip(*rounds)]
    for label, time, result in zip(runs, seconds, results):
        error = float((result - results[0]).abs().max() / results[0].abs().max())
        print(
            f"{name:14}{label:10}{time * 1e3:8.1f} ms{seconds[0] / time:6.2f}x   largest error {error:.1%}", flush=True
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", default=["resnet50", "bert_base", "mobilenet_v2"])
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    for name in args.networks:
        measure(name, args.threads)


if __name__ == "__main__":
    main()
