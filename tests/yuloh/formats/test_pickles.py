import dataclasses
import io
import os
import pickle
import random
import struct
import sys
import types
from collections import OrderedDict

import numpy as np
import pytest

import paddle
from yuloh.formats.files import FormatError, reading
from yuloh.formats.pickles import read_pickle


def load(data):
    with reading(io.BytesIO(data), "a checkpoint") as reader:
        return read_pickle(reader)


class Calls:
    def __init__(self, *reduced):
        self.reduced = reduced

    def __reduce__(self):
        return self.reduced


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_arrays_containers_and_plain_values_load(protocol):
    plain = [OrderedDict(a=(1, None)), {1, 2}, frozenset("a"), b"", b"\xff", bytearray(b"x"), 1j, "权重", np.float16(2)]
    arrays = [np.arange(6.0).reshape(2, 3).T, np.zeros((0, 2), "int8"), np.array(["ab"]), np.arange(3, dtype=">i4")]
    got_plain, got_arrays = load(pickle.dumps((plain, arrays), protocol))
    assert got_plain == plain
    assert [x.tolist() for x in got_arrays] == [x.tolist() for x in arrays]


@pytest.mark.parametrize(
    "value, named",
    [
        (Calls(os.getcwd, ()), "getcwd"),
        (Calls(eval, ("1+1",)), "eval"),
        (Calls(eval, ("data.x", {"data": np.zeros(1)})), "eval"),
        (Calls(bytes, (1 << 40,)), "bytes"),
        (Calls(np.ndarray, ((1 << 40,),)), "ndarray"),
        (np.array([None]), "O8"),
    ],
)
def test_anything_else_is_refused_by_name(value, named):
    with pytest.raises(FormatError, match=f"{named}.*allow_pickle=True"):
        load(pickle.dumps(value))


def test_sizes_and_depths_that_the_file_cannot_hold_are_refused():
    for claim in (pickle.BINBYTES8, pickle.BYTEARRAY8, pickle.FRAME, pickle.BINUNICODE8):
        with pytest.raises(FormatError, match="truncated"):
            load(b"\x80\x04" + claim + struct.pack("<Q", 1 << 45) + b"x.")
    with pytest.raises(FormatError, match="nest too deeply"):
        load(b"\x80\x04})" + pickle.TUPLE1 * 100_000 + b"Ns.")
    with pytest.raises(FormatError, match="nest too deeply"):
        load(b"\x80\x04})" + (pickle.DUP + pickle.TUPLE2) * 60 + b"Ns.")
    rebuild, arguments, (version, _, *rest) = np.zeros(2).__reduce__()
    with pytest.raises(FormatError, match="comes with 16 bytes"):
        load(pickle.dumps(Calls(rebuild, arguments, (version, (1 << 40,), *rest))))


def test_a_damaged_pickle_loads_or_raises():
    whole, rng, refused = pickle.dumps({"w": np.ones((2, 2)), "step": (1, [2.0])}, 4), random.Random(0), 0
    for _ in range(1000):
        data = bytearray(whole)
        data[rng.randrange(len(data))] = rng.randrange(256)
        try:
            load(bytes(data))
        except FormatError:
            refused += 1
    assert refused > 500


def test_a_trainers_state_loads_only_once_its_package_is_imported(monkeypatch):
    module = types.ModuleType("paddlenlp.trainer.trainer_callback")
    module.TrainerState = dataclasses.make_dataclass("TrainerState", ["global_step"])
    module.TrainerState.__module__ = module.__name__
    with monkeypatch.context() as patch:
        for name in ("paddlenlp", module.__name__):
            patch.setitem(sys.modules, name, module)
        content = pickle.dumps(module.TrainerState(7))
        assert paddle.load(io.BytesIO(content)).global_step == 7
    with pytest.raises(ValueError, match="could run code"):
        paddle.load(io.BytesIO(content))


def test_a_saved_random_state_resumes_the_numbers():
    paddle.rand([2])
    paddle.save({"cpu": paddle.get_rng_state()}, buffer := io.BytesIO())
    expected = paddle.rand([3]).tolist()
    paddle.set_rng_state(paddle.load(io.BytesIO(buffer.getvalue()))["cpu"])
    assert paddle.rand([3]).tolist() == expected
