"""A call that does not return is given up, in any thread."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from gradcli.verify.measured.patience import Stalled, within


def spin():
    while True:
        try:
            sum(range(100))
        except Exception:
            continue


def test_a_result_comes_back():
    assert within(5, lambda: 3) == 3


def test_a_loop_is_stopped():
    with pytest.raises(Stalled, match="spin did not return"):
        within(0.02, spin, "spin")


def test_a_loop_is_stopped_outside_the_main_thread():
    with ThreadPoolExecutor(1) as pool:
        assert isinstance(pool.submit(within, 0.02, spin).exception(), Stalled)
        assert pool.submit(within, 5, lambda: 3).result() == 3
