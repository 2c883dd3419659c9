"""Coverage-guided fuzzing of a file reader. A file must load or raise `FormatError`, soon and in bounded memory.

pip install atheris
python tools/fuzz_readers.py READER CORPUS_FOLDER [-max_total_time=600]
"""

from __future__ import annotations

import contextlib
import functools
import io
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["yuloh.formats", "paddle.distributed.flex_checkpoint"]):
    import paddle
    import paddle.jit.stored_ops
    from paddle.distributed.flex_checkpoint.dcp.load_state_dict import load_merged_state_dict
    from yuloh.formats import files, model, records, safetensors

from yuloh.core.shapes_only import placeholder
from yuloh.core.spec import Spec


def _program(data: bytes, label: str) -> None:
    """Reading it, and tracing it on weights that have only shapes."""
    program = model.read_program(files.in_memory(data, label))
    if all(0 <= size < 1 << 20 for each in program.weights.values() for size in each.shape):
        weights = {name: placeholder(Spec(each.shape, each.dtype)) for name, each in program.weights.items()}
        model.Model(program, weights).trace()


def _through(read: Callable[..., object]) -> Callable[[bytes], None]:
    def reader(data: bytes) -> None:
        with files.reading(files.in_memory(data, "fuzzed"), "a file") as source:
            read(source)

    return reader


def _checkpoint(data: bytes) -> None:
    """The index of a sharded checkpoint, beside sound shards."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "0_0.distcp").write_bytes(_shards())
        Path(folder, "0.metadata").write_bytes(data)
        load_merged_state_dict(folder)


@functools.cache
def _shards() -> bytes:
    paddle.save(_STATE, buffer := io.BytesIO())
    return buffer.getvalue()


_STATE = {"weight": paddle.ones([2, 3]), "bias": paddle.ones([3])}

# Each with the suffix of its files.
READERS: dict[str, tuple[Callable[[bytes], object], str]] = {
    "pickle": (lambda data: paddle.load(io.BytesIO(data)), ".pdparams"),
    "records": (_through(records.read_records), ".pdiparams"),
    "safetensors": (_through(safetensors.read_safetensors), ".safetensors"),
    "json": (lambda data: _program(data, "model.json"), ".json"),
    "pdmodel": (lambda data: _program(data, "model.pdmodel"), ".pdmodel"),
    "checkpoint": (_checkpoint, ".metadata"),
}


def _seed(corpus: Path, suffix: str) -> None:
    """Files that yuloh writes. Add real ones to the folder: nothing here writes a `.pdmodel`."""
    layer = paddle.nn.Sequential(paddle.nn.Conv2D(1, 2, 2), paddle.nn.BatchNorm2D(2), paddle.nn.Softmax())
    with tempfile.TemporaryDirectory() as folder:
        paddle.save(layer.state_dict(), f"{folder}/seed.pdparams")
        paddle.save(layer.state_dict(), f"{folder}/seed.safetensors", safetensors=True)
        paddle.jit.save(layer, f"{folder}/seed", [paddle.static.InputSpec([None, 1, 4, 4])])
        paddle.distributed.save_state_dict(_STATE, folder)
        corpus.mkdir(parents=True, exist_ok=True)
        for path in Path(folder).glob(f"*{suffix}"):
            (corpus / path.name).write_bytes(path.read_bytes())


def main() -> None:
    if len(sys.argv) < 3 or sys.argv[1] not in READERS:
        sys.exit(f"{__doc__}\nREADER is one of {list(READERS)}")
    read, suffix = READERS[sys.argv.pop(1)]
    _seed(Path(sys.argv[1]), suffix)
    warnings.simplefilter("ignore")

    def attempt(data: bytes) -> None:
        with contextlib.suppress(files.FormatError):
            read(data)

    atheris.Setup([*sys.argv[:1], "-timeout=10", "-rss_limit_mb=2048", *sys.argv[1:]], attempt)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
