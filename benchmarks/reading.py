"""Whether PP-OCRv4 reads drawn text the same when it is quantized, and when eight threads share its predictors.

python benchmarks/reading.py quantized --models models [--tolerance 0.05]
python benchmarks/reading.py threads --models models [--pages 2000]      # on Linux
"""

import argparse
import itertools
import mmap
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from worker import ocr_program

from paddle import inference
from yuloh import cli

WORDS = [word for word in topics["execmodel"].split() if word.isascii() and word.isalpha()]


def load(program: Path) -> inference.Predictor:
    config = inference.Config(str(program), str(program.with_suffix(".pdiparams")))
    config.set_cpu_math_library_num_threads(1)
    return inference.create_predictor(config)


def predicted(predictor: inference.Predictor, x: np.ndarray) -> np.ndarray:
    predictor.get_input_handle(predictor.get_input_names()[0]).copy_from_cpu(x)
    predictor.run()
    return predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()


def drawn(rng: np.random.Generator, width: int, height: int) -> tuple[Image.Image, list[str], list[tuple[int, ...]]]:
    """A page, its lines, and a box around each."""
    page, lines, boxes = Image.new("RGB", (width, height), tuple(rng.integers(190, 256, 3))), [], []
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(int(rng.integers(18, 27)))
    for top in range(12, height - 40, 56):
        words = WORDS[(start := rng.integers(len(WORDS) - 3)) : start + 3]
        while len(words) > 1 and font.getlength(" ".join(words)) > width - 32:
            words.pop()
        lines.append(" ".join(words))
        pen.text((12, top), lines[-1], (int(rng.integers(90)),) * 3, font)
        boxes.append(tuple(np.add(pen.textbbox((12, top), lines[-1], font), (-4, -4, 4, 4))))
    return page, lines, boxes


def planes(image: Image.Image) -> np.ndarray:
    return np.asarray(image, np.float32).transpose(2, 0, 1) / 127.5 - 1


def batch_of(crops: list[Image.Image]) -> np.ndarray:
    """As PaddleOCR makes one: 48 pixels high, and padded on the right."""
    lines = [planes(crop.resize((48 * crop.width // crop.height, 48))) for crop in crops]
    width = max(line.shape[2] for line in lines)
    return np.stack([np.pad(line, [(0, 0), (0, 0), (0, width - line.shape[2])]) for line in lines])


def recognized(predictor: inference.Predictor, batch: np.ndarray, alphabet: list[str]) -> list[str]:
    choices = predicted(predictor, batch).argmax(-1)
    return ["".join(alphabet[choice] for choice, _ in itertools.groupby(row)).strip() for row in choices]


def quantized(args: argparse.Namespace, alphabet: list[str]) -> None:
    rng, source = np.random.default_rng(0), ocr_program("ocr_rec", args.models)
    pages = [drawn(rng, 320, 352) for _ in range(36)]
    batches = [batch_of([page.crop(box) for box in boxes]) for page, _, boxes in pages]
    with tempfile.TemporaryDirectory() as folder:
        for number, batch in enumerate(batches[:16]):
            np.save(Path(folder, f"{number:02}.npy"), batch)
        cli.main(["quantize", str(source), f"{folder}/model.json", folder, "--tolerance", args.tolerance])
        predictors = load(source), load(Path(folder, "model.json"))
    floats, levels = [[line for x in batches[16:] for line in recognized(each, x, alphabet)] for each in predictors]
    truth = [line for _, lines, _ in pages[16:] for line in lines]
    right = [sum(map(str.__eq__, read, truth)) for read in (floats, levels)]
    print(f"of {len(truth)} other lines, float32 reads {right[0]} as drawn and int8 {right[1]}. They differ in:")
    print(*[f"  {a!r}, {b!r}" for a, b in zip(floats, levels) if a != b] or ["  none"], sep="\n")


def resident_mb() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE >> 20


def threads(args: argparse.Namespace, alphabet: list[str]) -> None:
    detector, recognizer = [load(ocr_program(name, args.models)) for name in ("ocr_det", "ocr_rec")]
    sizes = list(itertools.product(range(160, 480, 32), range(64, 192, 32)))

    def read(number: int) -> tuple[list[str], list[str]]:
        """What is read on a page, and what was drawn. Each band of rows that holds text is a line."""
        page, lines, _ = drawn(np.random.default_rng(number), *sizes[number % len(sizes)])
        text = predicted(detector, planes(page)[None])[0, 0] > 0.3
        crops = []
        for top, bottom in np.flatnonzero(np.diff(text.any(1), prepend=False, append=False)).reshape(-1, 2):
            left, right = np.flatnonzero(text[top:bottom].any(0))[[0, -1]]
            crops.append(page.crop((max(left - 10, 0), max(top - 8, 0), min(right + 10, page.width), bottom + 8)))
        return recognized(recognizer, batch_of(crops), alphabet) if crops else [], lines

    read(0)
    detector.try_shrink_memory()
    idle = resident_mb()
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(read, [number % args.distinct for number in range(args.pages)]))
    kept = resident_mb()
    detector.try_shrink_memory()
    print(f"MB: {idle} after one page, {kept} after all, {resident_mb()} after try_shrink_memory")
    alone = [read(number) for number in range(args.distinct)]
    same = sum(answer == alone[number % args.distinct] for number, answer in enumerate(answers))
    print(f"{same} of {args.pages} pages read as on one thread, and {sum(a == b for a, b in answers)} as drawn")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["quantized", "threads"])
    parser.add_argument("--models", type=Path, required=True, help="see docs/performance.md")
    parser.add_argument("--tolerance", default="0.05", help="of `yuloh quantize`")
    parser.add_argument("--pages", type=int, default=2000)
    parser.add_argument("--distinct", type=int, default=200, help="pages, which are then repeated")
    args = parser.parse_args()
    characters = next(args.models.glob("**/ppocr_keys_v1.txt")).read_text("utf-8").splitlines()
    (quantized if args.check == "quantized" else threads)(args, ["", *characters, " "])


if __name__ == "__main__":
    main()
