import numpy as np
import pytest

from pufast._data.arrays import check_propensity


@pytest.mark.parametrize("bad", [0.0, 1.5, np.nan])
def test_a_propensity_is_checked_only_where_it_is_needed(bad):
    propensity = np.array([1.0, bad, 0.5])
    check_propensity(propensity, np.array([True, False, True]))
    with pytest.raises(ValueError, match=rf"is {bad} at row 1, outside \(0, 1\].*may be NaN\.$"):
        check_propensity(propensity, np.array([True, True, False]))
