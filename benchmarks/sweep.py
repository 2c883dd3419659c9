"""Time tensor functions on a million elements, beside real Paddle, and list those that are over three times slower.

python benchmarks/sweep.py --paddle PYTHON_WITH_PADDLE [NAME ...]
"""

import argparse
import json
import subprocess
import sys
import timeit

import numpy as np

import paddle

ON_ONE = """
    abs acos asinh atan cos cumsum digamma erf erfinv exp floor i0 isnan lgamma log logcumsumexp logit round sigmoid
    sqrt tan tanh sum prod mean max argmax logsumexp var median sort argsort nonzero tril unique histogram norm
    bernoulli poisson
""".split()
ON_TWO = "add divide pow maximum atan2 remainder logaddexp equal isclose fmax matmul".split()


def calls() -> dict:
    noise = np.random.default_rng(0)
    x, y = (paddle.to_tensor(noise.uniform(0.1, 0.9, (1000, 1000)), "float32") for _ in range(2))
    index = paddle.to_tensor(noise.integers(0, 1000, (1000, 1000)))
    rows, mask, edges = index[0], x > 0.5, x[0].sort()
    found = {name: lambda name=name: getattr(paddle, name)(x) for name in ON_ONE}
    found |= {name: lambda name=name: getattr(paddle, name)(x, y) for name in ON_TWO}
    return found | {
        "clip": lambda: x.clip(0.2, 0.8),
        "where": lambda: paddle.where(mask, x, y),
        "cast": lambda: x.astype("float64"),
        "concat": lambda: paddle.concat([x, y], 1),
        "transpose": lambda: x.T.contiguous(),
        "flip": lambda: x.flip(1),
        "roll": lambda: x.roll(3, 1),
        "tile": lambda: x[0].tile([1000, 1]),
        "gather": lambda: x.gather(rows),
        "scatter": lambda: x.scatter(rows, y),
        "index_add": lambda: x.index_add(rows, 0, y),
        "take_along_axis": lambda: x.take_along_axis(index, 1),
        "put_along_axis": lambda: x.put_along_axis(index, y, 1, "add"),
        "masked_select": lambda: x[mask],
        "topk": lambda: x.topk(5),
        "kthvalue": lambda: x.kthvalue(5),
        "mode": lambda: x.mode(),
        "cummax": lambda: x.cummax(1),
        "bucketize": lambda: x.bucketize(edges),
        "rand": lambda: paddle.rand([1000, 1000]),
        "randn": lambda: paddle.randn([1000, 1000]),
        "rfft": lambda: paddle.fft.rfft(x),
    }


def measure(names: list[str]) -> dict[str, float]:
    """The best of three calls, after one that may compile, in milliseconds."""
    chosen = {name: call for name, call in calls().items() if not names or name in names}
    return {name: min(timeit.repeat(call, number=1, repeat=4)[1:]) * 1000 for name, call in chosen.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="by default, all")
    parser.add_argument("--paddle", help="a Python with real Paddle; without it, print this one's times as JSON")
    args = parser.parse_args()
    ours = measure(args.names)
    if not args.paddle:
        print(json.dumps(ours))
        return 0
    done = subprocess.run([args.paddle, __file__, *args.names], stdout=subprocess.PIPE, text=True, check=True)
    theirs = json.loads(done.stdout.splitlines()[-1])
    for name in sorted(ours, key=lambda name: ours[name] / theirs[name]):
        print(
            f"{name:18}{ours[name]:9.2f} ms{theirs[name]:9.2f} ms in Paddle{ours[name] / theirs[name]:7.2f}x the time"
        )
    slow = [name for name in ours if ours[name] > 3 * theirs[name]]
    print(f"{len(ours) - len(slow)} of {len(ours)} take at most three times as long")
    return int(bool(slow))


if __name__ == "__main__":
    sys.exit(main())
