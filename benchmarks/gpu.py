"""bfloat16 training steps and generation on an NVIDIA GPU, beside PyTorch's on the same card.

    python benchmarks/gpu.py [--peers PYTHON] [CONTENDER ...]

Each contender runs in a process of its own, with empty compilation caches.
"""

from __future__ import annotations

import argparse
import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import loops
import numpy as np
from models import Models

NETWORKS: dict[str, tuple[Callable[[Models], Any], tuple[int, ...]]] = {
    "resnet50": (lambda m: m.resnet([3, 4, 6, 3], True), (64, 3, 224, 224)),
    "bert_base": (lambda m: m.encoder(12, 768, 12), (32, 128, 768)),
}
# PyTorch gets fused AdamW, cuDNN's autotuner and channels-last images, which are its quickest settings.
CONTENDERS = ["yuloh/compiled", "yuloh/eager", "torch/eager", "torch/compiled"]
STEPS = {"resnet50": 20, "bert_base": 20, "generate": 2}  # in a round


def training_step(contender: str, network: str) -> Callable[[], Any]:
    library, mode = contender.split("/")
    lib = importlib.import_module("paddle" if library == "yuloh" else library)
    models, (build, shape) = Models(lib), NETWORKS[network]
    model, labels = build(models), models.tensor(np.arange(shape[0]) % 10).cuda()
    x = models.tensor(np.random.default_rng(1).standard_normal(shape, np.float32)).cuda()
    if models.is_torch:
        lib.backends.cudnn.benchmark = True
        model = model.cuda()
        if x.ndim == 4:
            model, x = (each.to(memory_format=lib.channels_last) for each in (model, x))
        optimizer = lib.optim.AdamW(model.parameters(), 1e-5, fused=True)
        forward = lib.compile(model, mode="reduce-overhead") if mode == "compiled" else model
        clear, narrowly = optimizer.zero_grad, lambda: lib.autocast("cuda", lib.bfloat16)
    else:
        optimizer = lib.optimizer.AdamW(1e-5, parameters=model.parameters())
        forward = lib.jit.to_static(model, full_graph=True) if mode == "compiled" else model
        clear, narrowly = optimizer.clear_grad, lambda: lib.amp.auto_cast(dtype="bfloat16")

    def step() -> Any:
        with narrowly():
            loss = lib.nn.functional.cross_entropy(forward(x), labels)
        loss.backward()
        optimizer.step()
        clear()
        return loss.detach()

    return step


def generation_step(contender: str) -> Callable[[], Any]:
    """Sixteen tokens, at lengths that have not come before. It gives the largest logit."""
    lib = importlib.import_module("paddle" if contender.startswith("yuloh") else "torch")
    if lib.__name__ == "torch":
        lib.set_default_device("cuda")
    step = loops.generate(lib, "bfloat16")
    return lambda: step().max()


def measure(contender: str, network: str) -> dict[str, Any]:
    step = training_step(contender, network) if network in NETWORKS else generation_step(contender)
    start = time.perf_counter()
    losses = [float(step())]
    first = time.perf_counter() - start
    losses += [float(step()) for _ in range(5)]
    rounds = []
    for _ in range(7):
        start = time.perf_counter()
        for _ in range(STEPS[network]):
            loss = step()
        float(loss)  # waits for the device
        rounds.append((time.perf_counter() - start) / STEPS[network] * 1000)
    return {"first": first, "step": statistics.median(rounds), "spread": max(rounds) - min(rounds), "losses": losses}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("contenders", nargs="*", default=CONTENDERS, help=f"any of {CONTENDERS}")
    parser.add_argument("--peers", default=sys.executable, help="a Python that has PyTorch")
    parser.add_argument("--network", action="append", dest="networks", choices=STEPS, help="by default, all")
    parser.add_argument("--here", metavar="NETWORK", help="measure one contender on this network, in this process")
    arguments = parser.parse_args()
    if arguments.here:
        print(json.dumps(measure(arguments.contenders[0], arguments.here)))
        return
    print(
        "| Network | Contender | Step, ms | Spread, ms | First step, s | Results of steps 1 and 6 |\n"
        + "| --- " * 6
        + "|"
    )
    for network in arguments.networks or STEPS:
        for contender in arguments.contenders:
            if network not in NETWORKS and contender.endswith("compiled"):
                continue
            python = arguments.peers if contender.startswith("torch") else sys.executable
            with tempfile.TemporaryDirectory() as cache:
                names = ("YULOH_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "CUDA_CACHE_PATH")
                command = [python, __file__, "--here", network, contender]
                done = subprocess.run(command, env=os.environ | dict.fromkeys(names, cache), stdout=subprocess.PIPE)
            if done.returncode:
                print(f"| {network} | {contender} | failed |", flush=True)
                continue
            found = json.loads(done.stdout.splitlines()[-1])
            figures = f"{found['step']:.2f} | {found['spread']:.2f} | {found['first']:.1f}"
            print(
                f"| {network} | {contender} | {figures} | {found['losses'][0]:.3f}, {found['losses'][5]:.3f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
