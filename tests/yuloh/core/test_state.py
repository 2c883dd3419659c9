from concurrent.futures import ThreadPoolExecutor

import pytest

from yuloh.core.state import STATE, using


def test_modes_nest_and_come_back_after_an_error():
    with using(grad_enabled=False):
        with pytest.raises(KeyError), using(grad_enabled=True, autocast=print):
            assert (STATE.grad_enabled, STATE.autocast) == (True, print)
            raise KeyError
        assert (STATE.grad_enabled, STATE.autocast) == (False, None)
    assert STATE.grad_enabled


def test_a_mode_belongs_to_its_thread():
    with using(grad_enabled=False), ThreadPoolExecutor(1) as pool:
        assert pool.submit(lambda: STATE.grad_enabled).result()
