"""After a shuffle, Dask may give two selections of a frame's columns their rows in two orders."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import pufast.dask
from problems import logistic_problem

PROBLEM, COLUMNS = logistic_problem(400), list("abcd")
FRAME = pd.DataFrame(PROBLEM.X, columns=COLUMNS).assign(y=PROBLEM.s, key=np.arange(400) % 7)
TABLE, KEYS = dd.from_pandas(FRAME, 4), pd.DataFrame({"key": range(7), "other": 1})
SHUFFLES = {
    "merge": lambda: TABLE.merge(dd.from_pandas(KEYS, 2), broadcast=False),
    "broadcast": lambda: TABLE.merge(dd.from_pandas(KEYS, 2), broadcast=True),
    "sort": lambda: TABLE.sort_values("key"),
    "index": lambda: TABLE.set_index("key"),
    "duplicates": lambda: TABLE.drop_duplicates("a"),
}


def coefficients(X, y):
    return pufast.dask.fit(pufast.UPUClassifier(prior=0.4), X, y).coef_


@pytest.mark.parametrize("method", ["tasks", "disk", "p2p"])
@pytest.mark.parametrize("name", SHUFFLES)
def test_a_shuffle_that_is_still_to_do_is_refused(name, method):
    with dask.config.set({"dataframe.shuffle.method": method}):
        table = SHUFFLES[name]()
        for X, y, culprit in [
            (table[COLUMNS], table["y"], "X"),
            (table[COLUMNS].values, PROBLEM.s, "X"),
            (TABLE[COLUMNS], table["y"], "y"),
        ]:
            with pytest.raises(ValueError, match=f"{culprit} comes from a shuffle.* persist"):
                coefficients(X, y)


def test_what_keeps_its_order_is_taken():
    expected = pufast.UPUClassifier(prior=0.4).fit(PROBLEM.X, PROBLEM.s).coef_
    with dask.config.set({"dataframe.shuffle.method": "tasks"}):
        tables = [
            TABLE.merge(KEYS, how="left"),
            *(shuffle().persist() for shuffle in SHUFFLES.values()),
        ]
    pairs = [(table[COLUMNS], table["y"]) for table in tables]
    order = np.random.default_rng(0).permutation(400)
    pairs.append((TABLE[COLUMNS].to_dask_array(lengths=True)[order], PROBLEM.s[order]))
    for X, y in pairs:
        np.testing.assert_allclose(coefficients(X, y), expected, atol=1e-6)


def test_an_index_in_another_order_is_found_in_other_partitions_too():
    y = dd.from_pandas(FRAME.sort_values("key")["y"], 3, sort=False)
    with pytest.raises(ValueError, match="same index in different orders"):
        coefficients(TABLE[COLUMNS], y)
    in_order = coefficients(TABLE[COLUMNS], dd.from_pandas(FRAME["y"], 3))
    np.testing.assert_array_equal(in_order, coefficients(TABLE[COLUMNS], TABLE["y"]))
