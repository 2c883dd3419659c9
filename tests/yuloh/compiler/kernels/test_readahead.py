import ctypes

import numpy as np

from yuloh.compiler import jit
from yuloh.compiler.kernels import readahead
from yuloh.compiler.loop_ir import I8, POINTER, Pointer
from yuloh.compiler.target import SCRATCH_BYTES
from yuloh.devices.cpu import host


def guessing_kernel(k):
    """Replace each address among the words by the guess that follows it."""
    count, reader = k.task(), readahead.Reader(k, k.scratch)
    with k.loop(0, count) as i:
        readahead.note(k, Pointer(k.words[i].bits(POINTER), I8), k.index(1 << 20))
        reader.learn()
        reader.advance()
        (k.words + i).store(reader.current.get())


def test_the_next_weight_is_known_from_the_second_round_on_even_in_unmapped_memory():
    words, scratch = np.int64([64, 4096, 8192] * 2), np.zeros(SCRATCH_BYTES + readahead.TABLE_BYTES, np.uint8)
    code = jit.load(host.targets()["host"], guessing_kernel)
    ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 4)(code.address)(words.ctypes.data, 0, len(words), scratch.ctypes.data)
    assert words.tolist() == [0, 0, 0, 4096, 8192, 64]
