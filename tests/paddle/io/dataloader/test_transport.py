import multiprocessing
import os
import threading

import numpy as np
import pytest

from paddle.io.dataloader import transport


@pytest.mark.parametrize("shared", [False, True])
def test_a_batch_arrives_as_it_was_when_encoded(shared):
    images = np.arange(300_000, dtype=np.float32).reshape(300, -1)
    batch = {"images": images.copy(), "turned": images.copy().T, "labels": np.arange(3), "name": "页"}
    message = transport.encode(batch, shared)
    assert (message.memory is not None) == (shared and hasattr(os, "memfd_create"))
    batch["images"][:] = 0
    ours, theirs = multiprocessing.Pipe()
    threading.Thread(target=transport.send, args=(theirs, message)).start()
    got = transport.receive(ours)
    np.testing.assert_array_equal(got["images"], images)
    np.testing.assert_array_equal(got["turned"], images.T)
    assert (got["labels"].tolist(), got["name"], got["images"].flags.writeable) == ([0, 1, 2], "页", True)
