import numpy as np
import pytest

from gradcli.verify.narrowing import wrong_entry


@pytest.mark.parametrize("slip", [1.0, -1.0, np.inf])
@pytest.mark.parametrize("count", [1, 2, 7, 100])
def test_a_wrong_entry_is_found_anywhere_with_one_measurement_for_each_halving(count, slip):
    for wrong in range(count):
        errors = np.random.default_rng(wrong).uniform(-1e-3, 1e-3, count)
        errors[wrong] = slip
        asked = []

        def mismatch_in(part, _, errors=errors, asked=asked):
            asked.append(part)
            return float(errors[part].sum())

        assert wrong_entry(count, float(errors.sum()), mismatch_in) == wrong
        assert len(asked) <= count.bit_length()
