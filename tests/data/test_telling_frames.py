import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from pufast._data.frames import as_mixed, is_mixed_frame, is_pandas, numeric_frame, rows_of

NUMBERS, TEXT = {"a": [1.5, 2.5], "b": [True, False]}, {"a": [1.5, 2.5], "b": ["x", "y"]}


class Derived(pd.DataFrame):
    pass


@pytest.mark.parametrize("library", [pd.DataFrame, Derived, pl.DataFrame])
def test_a_frame_is_mixed_if_it_holds_more_than_numbers(library):
    numbers, text = library(NUMBERS), library(TEXT)
    assert is_pandas(text) == (library is not pl.DataFrame)
    assert as_mixed(numbers) is None
    assert as_mixed(text) is text
    assert_array_equal(numeric_frame(numbers, "X"), [[1.5, 1], [2.5, 0]])
    with pytest.raises(ValueError, match="Column 'b' of X holds"):
        numeric_frame(text, "X")


@pytest.mark.parametrize(
    "X",
    [
        np.eye(2),
        pa.table(NUMBERS),
        pl.Series([1.5]),
        nw.from_native(pd.DataFrame(NUMBERS)),
        nw.from_native(pd.Series([1]), series_only=True),
    ],
    ids=lambda X: f"{type(X).__module__} {type(X).__name__}",
)
def test_other_tables_are_left_to_numpy(X):
    assert not is_pandas(X)
    assert not is_mixed_frame(X)
    assert as_mixed(X) is None


def test_names_may_repeat_and_need_not_be_text():
    frame = pd.DataFrame([[1, 2, 3]], columns=[0, 0, ("a", 1)], dtype=object)
    assert is_mixed_frame(frame)
    assert_array_equal(numeric_frame(frame, "X"), [[1, 2, 3]])


def test_rows_go_by_position_whatever_the_index():
    series = pd.Series(["x", "y"], [1, 0])
    assert not is_mixed_frame(series)
    assert list(rows_of(series, np.array([0]))) == ["x"]
    for frame in series.to_frame("b"), pl.DataFrame(TEXT):
        assert list(rows_of(frame, np.array([0]))["b"]) == ["x"]
