import weakref

import numpy as np
import pytest

import paddle
from yuloh.core import dlpack

needs_versions = pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.1.0", reason="needs NumPy 2.1")


@pytest.mark.parametrize("version", [None, pytest.param((1, 1), marks=needs_versions)])
@pytest.mark.parametrize(
    ("dtype", "code", "bits"),
    [("float32", 2, 32), ("int8", 0, 8), ("bfloat16", 4, 16), ("float8_e4m3fn", 10, 8), ("float8_e5m2", 12, 8)],
)
def test_a_capsule_has_the_standard_code_and_shares_memory(dtype, code, bits, version):
    x = paddle.to_tensor([[1.0, 2, 3], [4, 5, 6]]).astype(dtype)
    capsule = x.T[1:].__dlpack__(max_version=version)
    described = dlpack._contents(capsule).tensor
    assert (described.code, described.bits, "versioned" in repr(capsule)) == (code, bits, bool(version))
    back = paddle.from_dlpack(capsule)
    assert back.dtype == x.dtype and back.astype("float32").tolist() == [[2, 5], [3, 6]]
    back.zero_()
    assert paddle.from_dlpack(x).astype("float32").tolist() == [[1, 0, 0], [4, 0, 0]]
    with pytest.raises(ValueError, match="only once"):
        paddle.from_dlpack(capsule)


@pytest.mark.parametrize("array", [np.array(2.0), np.zeros((0, 3), bool), np.arange(4, dtype=np.complex64)[::-2]])
def test_arrays_go_both_ways(array):
    np.testing.assert_array_equal(np.from_dlpack(paddle.from_dlpack(array)), array, strict=True)


def test_the_lender_lives_as_long_as_the_last_view():
    array = np.ones(4)
    alive, view = weakref.ref(array), paddle.from_dlpack(array)[2:]
    del array
    assert alive() is not None and view.tolist() == [1, 1]
    del view
    assert alive() is None


@needs_versions
def test_what_is_read_only_is_copied():
    array = np.zeros(2)
    array.flags.writeable = False
    paddle.from_dlpack(array).fill_(1)
    assert not array.any()
    with pytest.raises(BufferError, match="read-only"):
        paddle.from_dlpack(array, copy=False)


def test_a_type_that_no_tensor_holds_is_refused():
    with pytest.raises(BufferError, match=r"\(1, 16, 1\)"):
        paddle.from_dlpack(np.zeros(2, np.uint16))
