"""After a shuffle, Dask may give two selections of a frame's columns their rows in two orders."""

import dask
import dask.array as da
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


def test_labels_in_memory_are_not_matched_with_rows_that_dask_has_sorted():
    frame = FRAME.sample(frac=1, random_state=0)
    with pytest.raises(ValueError, match=r"same index in different orders.* give y as an array"):
        coefficients(dd.from_pandas(frame[COLUMNS], 3), frame["y"])
    found = coefficients(dd.from_pandas(frame[COLUMNS], 3, sort=False), frame["y"])
    np.testing.assert_allclose(found, coefficients(TABLE[COLUMNS], TABLE["y"]), atol=1e-6)


@pytest.mark.parametrize("name", ["merge", "sort", "index"])
def test_the_local_scheduler_forgets_a_shuffle_so_columns_persisted_apart_are_refused(name):
    with dask.config.set({"dataframe.shuffle.method": "tasks"}):
        table = SHUFFLES[name]()
        table = table.reset_index(drop=True) if name == "sort" else table
        X, y = table[COLUMNS], table["y"]
        pairs = [
            (X.persist(), y.persist()),
            (X.persist().to_dask_array(lengths=True), y.persist().values),
            (X.persist(), y.to_dask_array(lengths=True).rechunk(50).persist()),
            (X.to_dask_array().persist(), y.to_dask_array().persist()),
        ]
        whole = table.persist()
    for pair in pairs:
        with pytest.raises(ValueError, match="X and y were persisted apart"):
            coefficients(*pair)
    coefficients(whole[COLUMNS].to_dask_array(lengths=True), whole["y"].values)


@pytest.mark.filterwarnings("error")
def test_what_is_persisted_apart_with_no_shuffle_is_taken(tmp_path):
    FRAME[[*COLUMNS, "y"]].to_parquet(tmp_path / "0.parquet", index=False)
    files, changed = dd.read_parquet(tmp_path), TABLE.assign(a=TABLE["a"] * 1).fillna(0)
    expected = coefficients(TABLE[COLUMNS], TABLE["y"])
    for X, y in [
        (files[COLUMNS], files["y"]),
        (changed[COLUMNS], changed["y"]),
        (da.from_array(PROBLEM.X, 100) + 0, da.from_array(PROBLEM.s, 100) + 0),
        (TABLE[COLUMNS], TABLE["y"]),
    ]:
        np.testing.assert_allclose(coefficients(X.persist(), y.persist()), expected, atol=1e-6)
