"""On a real cluster of two worker processes."""

import os
import pickle
import signal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from scipy.special import expit

import pufast.dask
from problems import CLASSIFIERS, logistic_problem
from pufast.density_ratio import KMM, ULSIF

# Distributed leaves the sockets of a killed worker to the garbage collector.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            memory_limit="2GB",
            local_directory=tmp_path_factory.mktemp("workers"),
            silence_logs=50,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def lopsided():
    """Three of five partitions are empty, and one of the others has every positive."""
    problem = logistic_problem(12_000, propensity=lambda X: expit(X[:, 0] - 2))
    order = np.argsort(problem.s, kind="stable")
    X, y, chunks = problem.X[order], problem.s[order], (0, 7000, 0, 5000, 0)
    assert not y[:7000].any()
    there = {"X": da.from_array(X, (chunks, -1)), "y": da.from_array(y, (chunks,))}
    return {"X": X, "y": y}, there, problem.prior


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_a_classifier_is_the_one_of_one_machine(classifier, client, lopsided, assert_same_fit):
    here, there, prior = lopsided
    assert_same_fit(classifier(prior=prior, random_state=0), here, there, client=client)


def test_arrays_may_be_persisted(client, lopsided, assert_same_fit):
    here, there, prior = lopsided
    kept = {name: client.persist(values) for name, values in there.items()}
    model = pufast.PGPUClassifier(prior=prior, kmm=False, random_state=0)  # it has lazy attributes
    assert_same_fit(model, here, kept, client=client)


@pytest.mark.parametrize("ratio", [KMM, ULSIF])
def test_a_ratio_is_the_one_of_one_machine(ratio, client, assert_same_fit):
    rng = np.random.default_rng(0)
    here = {"X": rng.normal(0, 2, (1500, 2)), "y": rng.normal(0.5, 1, (900, 2))}
    there = {"X": da.from_array(here["X"], ((0, 1499, 1), 1)), "y": da.from_array(here["y"], 500)}
    assert_same_fit(ratio(n_components=32, random_state=0), here, there, client=client)


def test_a_folder_of_parquet_files_with_the_current_client(client, tmp_path):
    problem = logistic_problem(900)
    frame = pd.DataFrame(problem.X, columns=list("abcd")).assign(fraud=problem.s)
    frame["d"] = np.where(frame.index < 300, "early", np.where(problem.X[:, 3] > 0, "up", None))
    for number, rows in enumerate([slice(300), slice(0), slice(300, None)]):
        frame[rows].to_parquet(tmp_path / f"{number}.parquet", index=False)
    table = dd.read_parquet(tmp_path)
    X = table.drop(columns="fraud")
    before = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
    with dask.config.set(scheduler=None), client.as_current():
        model = pufast.dask.fit(pufast.UPUClassifier(prior=0.4), X, table["fraud"])
        assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) > before
        scored = table.assign(z=pufast.dask.predict(model, X, method="decision_function")).compute()
    local = pufast.UPUClassifier(prior=0.4).fit(frame.drop(columns="fraud"), frame["fraud"])
    pd.testing.assert_series_equal(model.named_coef_, local.named_coef_)
    np.testing.assert_allclose(scored["z"], local.decision_function(frame.drop(columns="fraud")))


def test_what_reaches_the_client_does_not_grow_with_the_rows(client, monkeypatch):
    """The bounds on samples are lowered, so that small tables are beyond them."""
    monkeypatch.setattr("pufast._solvers.coarse._MOST_ROWS", 1000)
    monkeypatch.setattr("pufast._data.copies._CLUSTER_SAMPLE", 1000)
    monkeypatch.setattr("pufast._data.glimpse._CELLS", 1000)
    gather, received = client.gather, []

    def counting(*arguments, **keywords):
        results = gather(*arguments, **keywords)
        received[-1] += len(pickle.dumps(results))
        return results

    monkeypatch.setattr(client, "gather", counting)
    for size, parts in ((50_000, 2), (400_000, 8)):
        X = da.random.default_rng(0).normal(size=(size, 2), chunks=(size // parts, 2))
        received.append(0)
        model = pufast.dask.fit(pufast.PUSBClassifier(prior=0.3), X, X.sum(1) > 2, client=client)
        assert model.coef_.min() > 0
    assert 0 < received[1] < 1.25 * received[0] < 400_000


KEYS = dd.from_pandas(pd.DataFrame({"key": range(7), "other": 1}), 2)
SHUFFLES = {
    "merge": lambda table: table.merge(KEYS, broadcast=False),
    "reset": lambda table: table.sort_values("key").reset_index(drop=True),
    "repeated": lambda table: table.set_index("key"),
}


@pytest.fixture
def table(client):
    problem = logistic_problem(400)
    frame = pd.DataFrame(problem.X, columns=list("abcd")).assign(y=problem.s)
    with dask.config.set(scheduler=client), client.as_current():
        yield dd.from_pandas(frame.assign(key=frame.index % 7), 2)


def coefficients(X, y, **keywords):
    return pufast.dask.fit(pufast.UPUClassifier(prior=0.4, loss="squared"), X, y, **keywords).coef_


@pytest.mark.parametrize(
    ("name", "method"), [("merge", "p2p"), ("reset", "tasks"), ("repeated", "p2p")]
)
def test_columns_that_were_persisted_apart_after_a_shuffle_are_refused(name, method, table):
    with dask.config.set({"dataframe.shuffle.method": method}):
        shuffled = SHUFFLES[name](table)
        X, y = shuffled[["a", "b"]], shuffled["y"]
        kept = X.persist(), y.persist()
        for pair in [
            kept,
            (kept[0].to_dask_array(), kept[1].values),
            (X.to_dask_array().persist(), y.to_dask_array().persist()),
        ]:
            with pytest.raises(
                ValueError, match=r"X and y were persisted apart.* before you select"
            ):
                coefficients(*pair)
    with pytest.raises(ValueError, match=r"persisted apart|same index in different orders"):
        coefficients(kept[0], table["y"])


def test_what_is_soundly_persisted_is_taken(table):
    whole, by_id = SHUFFLES["merge"](table).persist(), table.set_index("d")
    plain = table.reset_index(drop=True)
    expected = pufast.UPUClassifier(prior=0.4, loss="squared")
    expected.fit(table[["a", "b"]].compute(), table["y"].compute())
    for each in whole, by_id, plain:
        X, y = each[["a", "b"]].persist(), each["y"].persist()
        found = coefficients(X, y, sample_weight=da.ones(400))
        np.testing.assert_allclose(found, expected.coef_, atol=1e-6)


def test_a_worker_is_killed_during_the_fit(client, lopsided, assert_same_fit, monkeypatch):
    here, there, prior = lopsided
    gather, passes, killed = client.gather, [], []

    def killing(*arguments, **keywords):
        passes.append(arguments)
        if len(passes) == 6:  # this pass has been sent, and the table is in the workers' memory
            held = client.has_what()
            victim = max(held, key=lambda worker: len(held[worker]))
            assert held[victim]
            killed.append(client.run(os.getpid, workers=[victim])[victim])
            os.kill(killed[0], signal.SIGKILL)
        return gather(*arguments, **keywords)

    monkeypatch.setattr(client, "gather", killing)
    assert_same_fit(pufast.NNPUClassifier(prior=prior), here, there, client=client)
    assert len(passes) > 8
    assert killed[0] not in client.run(os.getpid, on_error="ignore").values()
