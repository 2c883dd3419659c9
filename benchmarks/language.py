"""The chat example's model in each type: its perplexity, and the time of a token and of a prompt.

python benchmarks/language.py [float32 bfloat16 float16 int8 int4]
"""

import argparse
import itertools
import math
import runpy
import timeit
from pathlib import Path

import paddle

ROOT = Path(__file__).parents[1]
CHAT = runpy.run_path(str(ROOT / "examples" / "text" / "chat.py"))
WINDOW = 512


def perplexity(model: paddle.nn.Layer, tokens: list[int]) -> float:
    """Over whole windows, each read without what comes before it."""
    losses = []
    for start in range(0, len(tokens) - WINDOW, WINDOW):
        window = paddle.to_tensor([tokens[start : start + WINDOW + 1]])
        losses.append(float(paddle.nn.functional.cross_entropy(model(window[:, :-1], {}, WINDOW)[0], window[0, 1:])))
    return math.exp(sum(losses) / len(losses))


def measure(name: str, dtype: str, text: str) -> None:
    model, tokenizer = CHAT["load"](name, dtype)
    tokens = tokenizer.encode(text).ids[: 4 * WINDOW + 1]
    prompt = min(timeit.repeat(lambda: model(paddle.to_tensor([tokens[:128]]), {}), number=1, repeat=4))
    stream = CHAT["generate"](model, tokens[:128], {}, 0.0)
    list(itertools.islice(stream, 16))
    token = min(timeit.repeat(lambda: next(stream), number=4, repeat=8)) / 4
    times = f"token {token * 1e3:5.1f} ms   128 tokens of prompt {prompt * 1e3:5.0f} ms"
    print(f"{dtype:9} perplexity {perplexity(model, tokens):6.2f}   {times}", flush=True)


def main() -> None:
    from pydoc_data.topics import topics

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("types", nargs="*", default=["float32", "bfloat16", "float16", "int8", "int4"])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    args = parser.parse_args()
    for dtype in args.types:
        measure(args.model, dtype, topics["execmodel"] + topics["objects"])


if __name__ == "__main__":
    main()
