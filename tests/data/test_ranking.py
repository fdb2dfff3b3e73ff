import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pufast._backend import HOST
from pufast._data.ranking import cut_at_share


@given(
    st.lists(st.integers(-5, 5), min_size=1, max_size=30), st.floats(0.001, 0.999), st.booleans()
)
def test_the_cut_is_the_nearest_possible_to_the_share(values, share, weighted):
    scores = np.array(values, float)
    weight = np.arange(1.0, len(scores) + 1) if weighted else None
    cut, distinct = cut_at_share(HOST, scores, weight, share), np.unique(scores)
    middles = (distinct[1:] + distinct[:-1]) / 2 if len(distinct) > 1 else distinct
    misses = {at: abs(np.average(scores > at, weights=weight) - share) for at in middles}
    assert misses[cut] == pytest.approx(min(misses.values()))
