"""Checks on the training rows: losses against real Paddle's, memory over many steps, and time against batch size."""

from __future__ import annotations

import argparse
import json
import resource
import subprocess
import sys

import numpy as np
import worker

import paddle


def losses(args: argparse.Namespace) -> None:
    step = worker.train(paddle, args.network, args.mode)
    ours = [step() for _ in range(50)]
    if not args.paddle:
        print(json.dumps(ours))
        return
    done = subprocess.run([args.paddle, __file__, "losses", args.network], capture_output=True, text=True, check=True)
    theirs = np.array(json.loads(done.stdout.splitlines()[-1]))
    gap = np.abs(ours - theirs).max() / theirs[0]
    print(f"the loss goes from {ours[0]:.4f} to {ours[-1]:.4f}, and strays from Paddle's by {gap:.1e} of the first")


def memory(args: argparse.Namespace) -> None:
    step = worker.train(paddle, args.network, args.mode)
    for count in range(1, 1001):
        step()
        if count in (10, 100, 1000):
            print(f"peak after {count} steps: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB")


def ragged(args: argparse.Namespace) -> None:
    """Memory, when each step has a batch of another size."""
    build, (rows, *shape) = worker.NETWORKS[args.network]
    model, rng = build(worker.Models(paddle)), np.random.default_rng(0)
    optimizer = paddle.optimizer.AdamW(1e-5, parameters=model.parameters())
    forward = model if args.mode == "eager" else paddle.jit.to_static(model, full_graph=args.mode == "compiled")
    for count in range(1, 1001):
        forward(paddle.ones([int(rng.integers(2, 8 * rows)), *shape])).square().mean().backward()
        optimizer.step()
        optimizer.clear_grad()
        if count in (100, 500, 1000):
            print(f"peak after {count} steps: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB")


def batch(args: argparse.Namespace) -> None:
    build, (rows, *shape) = worker.NETWORKS[args.network]
    seconds = []
    for factor in (1, 10):
        worker.NETWORKS[args.network] = build, (rows * factor, *shape)
        step = worker.train(paddle, args.network, args.mode)
        seconds.append(min(worker.median_seconds(step) for _ in range(3)))
    print(f"ten times the batch takes {seconds[1] / seconds[0]:.1f} times as long")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["losses", "memory", "ragged", "batch"])
    parser.add_argument("network", choices=["mlp", "resnet18", "transformer", "lstm"])
    parser.add_argument("--mode", choices=["eager", "recorded", "compiled"], default="eager", help="as in compare.py")
    parser.add_argument("--paddle", help="interpreter with paddlepaddle, for the losses")
    args = parser.parse_args()
    getattr(sys.modules[__name__], args.measure)(args)


if __name__ == "__main__":
    main()
