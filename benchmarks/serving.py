"""What a service of the PP-OCRv4 models meets: first results, new sizes, memory over time, and narrow weights."""

from __future__ import annotations

import argparse
import resource
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from paddle import inference

SIZES = {
    "det": [(1, 3, height, width) for height in range(736, 200, -32) for width in range(960, 0, -32)],
    "rec": [(batch, 3, 48, width) for batch in range(6, 0, -1) for width in range(720, 40, -8)],
}


def load(folder: Path, model: str, threads: int, switch: str | None = None) -> Callable[[np.ndarray], np.ndarray]:
    program = next(folder.glob(f"**/ch_PP-OCRv4_{model}_infer/inference.pdmodel"))
    config = inference.Config(str(program), str(program.with_suffix(".pdiparams")))
    config.set_cpu_math_library_num_threads(threads)
    if switch:
        getattr(config, switch)()
    predictor = inference.create_predictor(config)

    def run(x: np.ndarray) -> np.ndarray:
        predictor.get_input_handle(predictor.get_input_names()[0]).copy_from_cpu(x)
        predictor.run()
        out = predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()
        predictor.try_shrink_memory()
        return out

    return run


def milliseconds(run: Callable[[np.ndarray], np.ndarray], x: np.ndarray) -> float:
    start = time.perf_counter()
    run(x)
    return (time.perf_counter() - start) * 1e3


def changing_sizes(folder: Path, model: str, threads: int) -> None:
    run, extra, peaks = load(folder, model, threads), [], []
    for shape in SIZES[model][:500]:
        x = np.zeros(shape, np.float32)
        extra.append(milliseconds(run, x) - milliseconds(run, x))
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10)
    print(f"a new size adds {statistics.median(extra):.0f} ms (median), {np.percentile(extra, 95):.0f} ms (95%)")
    print("peak MB after 1, 50, 250 and 500 sizes:", *[peaks[count - 1] for count in (1, 50, 250, 500)])


def text_image(shape: tuple[int, ...]) -> np.ndarray:
    """Lines of random words, in Pillow's own font."""
    rng, pages = np.random.default_rng(0), []
    for _ in range(shape[0]):
        page = Image.new("RGB", (shape[3], shape[2]), "white")
        for top in range(4, shape[2] - 40, 64):
            line = "".join(rng.choice(list("abcdefghkmnprstuvwxyz23456789  "), shape[3] // 20))
            ImageDraw.Draw(page).text((4, top), line, "black", ImageFont.load_default(32))
        pages.append(np.array(page, np.float32).transpose(2, 0, 1) / 127.5 - 1)
    return np.ascontiguousarray(pages)


def narrow_weights(folder: Path, model: str, threads: int) -> None:
    x = text_image({"det": (1, 3, 736, 960), "rec": (64, 3, 48, 320)}[model])
    decide = (lambda out: out > 0.3) if model == "det" else (lambda out: out.argmax(-1))
    exact = load(folder, model, threads)(x)
    for switch in (None, "enable_mkldnn_bfloat16", "enable_mkldnn_int8"):
        run = load(folder, model, threads, switch)
        changed = np.mean(decide(run(x)) != decide(exact))
        best = min(milliseconds(run, x) for _ in range(5))
        print(f"{switch or 'float32'}: {best:.0f} ms, {changed:.3%} of decisions change")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["sizes", "weights"])
    parser.add_argument("model", choices=SIZES)
    parser.add_argument("--models", type=Path, required=True, help="see docs/performance.md")
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    (changing_sizes if args.measure == "sizes" else narrow_weights)(args.models, args.model, args.threads)


if __name__ == "__main__":
    main()
