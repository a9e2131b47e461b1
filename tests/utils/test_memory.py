"""Large arrays hold what NumPy's would."""

import numpy as np
import pytest

from hotcoco._utils.memory import counting


@pytest.mark.parametrize("dtype", [np.int32, np.float64])
@pytest.mark.parametrize("count", [0, 5, 1 << 14, (1 << 14) + 1, 600_000])
def test_counting_is_arange(count, dtype):
    numbers = counting(1, count, dtype)
    assert numbers.dtype == dtype
    assert np.array_equal(numbers, np.arange(1, count + 1))
