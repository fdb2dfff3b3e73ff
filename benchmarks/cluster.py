"""Fits on a Dask cluster whose workers cannot hold the table."""

import os
import pickle
import signal
import tempfile
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import average_precision_score

import pufast
from harness import Row, Suite, Table, footprint, format_figure, within
from problems import LABELED_SHARE, METHODS, classifier
from pufast.density_ratio import KMM, ULSIF

suite = Suite("On a cluster")
run = suite.run

WORKERS, WORKER_BYTES = 2, 600 * 10**6
COLUMNS, FILE_ROWS = 50, 100_000
ROW_BYTES = 4 * COLUMNS
FILES = -(-3 * WORKERS * WORKER_BYTES // (FILE_ROWS * ROW_BYTES))
NAMES = [f"x{at:02}" for at in range(COLUMNS)]
SLOPES = np.linspace(-0.7, 0.7, COLUMNS, dtype=np.float32)
PRIOR = 0.5  # the scores are symmetric about 0
CURVED_COLUMNS = 40


def write_file(number, folder):
    rng = np.random.default_rng(number)
    X = rng.standard_normal((COLUMNS, FILE_ROWS), np.float32).T
    labeled = rng.random(FILE_ROWS) < LABELED_SHARE * expit(X @ SLOPES)
    frame = pd.DataFrame(X, columns=NAMES).assign(labeled=labeled)
    frame.to_parquet(Path(folder) / f"{number:04}.parquet", use_dictionary=False)


def counted(part):
    from distributed import get_worker

    worker = get_worker()
    worker.reads = getattr(worker, "reads", 0) + 1
    return part


def worker_state(dask_worker):
    """The partitions that it has read, its processor time, and the most memory it has had."""
    peak = 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    return getattr(dask_worker, "reads", 0), time.process_time(), peak


@contextmanager
def small_cluster():
    from distributed import Client, LocalCluster

    import pufast.dask  # noqa: F401

    with (
        LocalCluster(
            n_workers=WORKERS,
            threads_per_worker=1,
            memory_limit=WORKER_BYTES,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@contextmanager
def cluster_with(files):
    """A client, and the columns and the labels of a new folder of Parquet files."""
    import dask.dataframe as dd

    with tempfile.TemporaryDirectory() as folder, small_cluster() as client:
        for number in range(files):
            write_file(number, folder)
        table = dd.read_parquet(folder)
        X = table[NAMES]
        yield client, X.map_partitions(counted, meta=X._meta), table["labeled"]


@dataclass(frozen=True)
class Cost:
    reads: float
    """Of all of X."""
    workers: float
    client: float
    """Processor seconds. The scheduler is in the client's process."""
    received: list
    """The bytes of each answer."""
    added: int
    """To the client's memory."""
    peak: int
    """Of a worker's memory, since it started."""
    result: Any


def watched(client, files, call):
    gather, received = client.gather, []

    def counting(*arguments, **keywords):
        results = gather(*arguments, **keywords)
        received.append(len(pickle.dumps(results)))
        return results

    before, start = client.run(worker_state), time.process_time()
    with patch.object(client, "gather", counting):
        found = footprint(call)
    own, after = time.process_time() - start, client.run(worker_state)
    if after.keys() != before.keys():
        raise RuntimeError("A worker went over its memory limit, and was restarted.")
    reads, seconds, _ = sum(np.subtract(after[name], before[name]) for name in after)
    peak = max(state[2] for state in after.values())
    return Cost(reads / files, seconds, own, received, found.bytes, peak, found.result)


@suite.case
def larger_than_memory():
    """18 million rows of 50 float32 columns, 3.6 GB in 180 Parquet files that the operating system
    has cached, and two worker processes with one thread and 600 MB each. Every job runs once, and
    times are processor times, summed over processes. The plain read is Dask's count of each
    partition's rows. The labels follow a logistic model, whose slopes the fit should find."""
    nnpu = classifier("nnPU", prior=PRIOR)

    def fit():
        error = np.abs(pufast.dask.fit(nnpu, X, y).coef_[0] - SLOPES).max()
        return f"slopes within {error:.3f}"

    jobs = {
        "A plain read": lambda: f"{X.map_partitions(len).compute().sum():,} rows",
        "nnPU": fit,
        "`predict`": lambda: f"{pufast.dask.predict(nnpu, X).mean().compute():.1%} positive",
    }
    with cluster_with(FILES) as (client, X, y):
        pufast.dask.fit(nnpu, X.partitions[:2], y.partitions[:2])  # the workers' imports
        costs = {name: watched(client, FILES, job) for name, job in jobs.items()}
    peak = max(cost.peak for cost in costs.values())
    yield Row("A worker's peak memory", peak, "its limit", WORKER_BYTES, within(1), unit="B")
    header = ["Job", "Reads of X", "Workers' time", "Client's time", "Sent to the client"]
    lines = [
        [
            name,
            f"{cost.reads:.1f}",
            *map(format_figure, (cost.workers, cost.client)),
            *(format_figure(size, "B") for size in (sum(cost.received), cost.added)),
            cost.result,
        ]
        for name, cost in costs.items()
    ]
    yield Table([*header, "Client's added memory", "Answer"], lines, "On the whole folder:")


def curved_rows(number):
    """One partition's columns, truth and labels. About 4% are positive, inside a bent ellipsoid."""
    rng = np.random.default_rng(number)
    X = rng.standard_normal((FILE_ROWS, CURVED_COLUMNS), np.float32)
    a, b, c, d, e = X[:, :5].T
    score = 3 - 4 * (a - 1) ** 2 - 4 * (b - a * c) ** 2 - 2 * (d > 0.5) + 1.5 * e - c**2
    truth = rng.random(FILE_ROWS) < expit(2 * score - 4)
    return X, truth, truth & (rng.random(FILE_ROWS) < LABELED_SHARE)


def curved_columns(block_id):
    return counted(curved_rows(block_id[0])[0])


@contextmanager
def killing_a_worker(client, reads):
    """Sends SIGKILL to a worker once the workers have read so many more partitions."""
    killed, done = [], threading.Event()

    def states():
        return client.run(worker_state, on_error="ignore")

    def watch(before):
        while not done.wait(0.25):
            now = states()
            if sum(state[0] for state in now.values()) >= before + reads:
                killed.append(client.run(os.getpid)[min(now)])
                return os.kill(killed[0], signal.SIGKILL)

    client.wait_for_workers(WORKERS)
    thread = threading.Thread(target=watch, args=[sum(state[0] for state in states().values())])
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
    if not killed:
        raise RuntimeError("The job ended before a worker was killed.")


@suite.case
def ten_million_rows(parts=100):
    """Ten million rows of 40 float32 columns, 1.6 GB, in 100 partitions that are generated each
    time that they are read. The workers are two processes with one thread and 600 MB each. The
    class is curved and depends on five columns. `pufast.dask` fits the default ensemble, with no
    prior, and scores every row. It then fits it again and scores a fifth of the rows, and a worker
    is killed in the middle of each. On one machine, `pufast.rank` has the whole table. Average
    precision is among the unlabeled rows. Times are by the clock."""
    import dask.array as da

    from pufast.dask._reading import Input

    truth, y = map(np.concatenate, zip(*(curved_rows(at)[1:] for at in range(parts)), strict=True))
    meta = np.empty((0, CURVED_COLUMNS), np.float32)
    chunks = (FILE_ROWS,) * parts, (CURVED_COLUMNS,)
    X = da.map_blocks(curved_columns, chunks=chunks, dtype=meta.dtype, meta=meta)
    model, seconds = pufast.AutoPUClassifier(model="ensemble", random_state=0), {}

    def fit():
        pufast.dask.fit(model, X, y)

    def score(rows=X):
        return pufast.dask.predict(model, rows, method="hidden_positive_proba").compute()

    @contextmanager
    def timed(name):
        start = time.perf_counter()
        yield
        seconds[name] = time.perf_counter() - start

    with small_cluster() as client:
        with timed("cluster"):
            with patch.object(Input, "at", autospec=True, side_effect=Input.at) as fetch:
                fitting = watched(client, parts, fit)
            scoring = watched(client, parts, score)
        prior, scores = model.prior_, scoring.result
        with killing_a_worker(client, 2.5 * parts):
            fit()
        with killing_a_worker(client, parts / 10):
            again = score(X[: len(y) // 5])
    table = np.empty(X.shape, X.dtype)
    for number, rows in enumerate(np.split(table, parts)):
        rows[:] = curved_rows(number)[0]
    with timed("one"):
        found = pufast.rank(table, y, random_state=0)

    ours, theirs = (
        100 * average_precision_score(truth[~y], each[~y]) for each in (scores, found.probability)
    )
    changed = int((scores[: len(again)] != again).sum())
    yield Row(
        f"Workers' memory limits together, to rank {len(y):,} rows",
        WORKERS * WORKER_BYTES,
        "the table",
        table.nbytes,
        within(1),
        f"average precision {ours:.1f}; killing workers changes {changed} of {len(again):,} scores",
        f"{theirs:.1f} on one machine",
        sound=bool(ours > theirs - 1 and not changed),
        unit="B",
    )
    lines = [
        [name, f"{value:.2f}", f"{share:.2%}", f"{count:,.0f}", format_figure(seconds[key])]
        for name, key, value, share, count in [
            ("On the cluster", "cluster", ours, prior, scores[~y].sum()),
            ("On one machine", "one", theirs, found.model.prior_, found.probability[~y].sum()),
        ]
    ]
    header = ["Ranking", "Average precision", "Prior", "Sum of the hidden probabilities", "Time"]
    hidden = truth & ~y
    yield Table(
        header, lines, f"The true prior is {truth.mean():.2%}, with {hidden.sum():,} hidden:"
    )
    lines = [
        [name, f"{cost.reads:.1f}", *(format_figure(n, "B") for n in (cost.added, cost.peak))]
        for name, cost in (("Fitting", fitting), ("Scoring", scoring))
    ]
    header = ["Job", "Reads of X", "Client's added memory", "A worker's peak memory"]
    yield Table(header, lines, "On the cluster:")
    sample = np.zeros(len(y), bool)
    sample[fetch.call_args.args[1]] = True
    tops = [np.zeros(len(y), bool) for _ in range(2)]
    for top, values in zip(tops, (scores, found.probability), strict=True):
        top[np.argsort(-values * ~y)[: hidden.sum()]] = True
    lines = [
        [name, f"{rows.sum():,}", *(f"{top[rows].mean():.1%}" for top in tops)]
        for name, rows in (("In the sample", hidden & sample), ("Outside it", hidden & ~sample))
    ]
    yield Table(
        ["Hidden positives", "Rows", "On the cluster", "On one machine, out of fold"],
        lines,
        f"The share of the hidden positives that rank in the top {hidden.sum():,}:",
    )


@suite.case
def reads_of_each_method():
    """Four of the same files, with none of X kept in memory. The prior is given, except where it
    says otherwise. A density ratio's target is the labeled rows, and only reads of the source
    count. A pass that is no read of X works on labels or scores."""
    models = {name: classifier(name, prior=PRIOR) for name in METHODS}
    models["uPU, prior estimated"] = classifier("uPU")
    few = {"n_estimators": 64}
    models["nnPU, ensemble"] = classifier("nnPU", prior=PRIOR, model="ensemble", model_params=few)
    models["AutoPU"] = pufast.AutoPUClassifier(prior=PRIOR, random_state=0)
    models |= {"KMM": KMM(random_state=0), "uLSIF": ULSIF(random_state=0)}
    lines = []
    with cluster_with(4) as (client, X, y), patch("pufast.dask._cluster.Cluster.room", lambda _: 0):
        target = X[y].compute()
        for name, model in models.items():
            given = y if hasattr(model, "prior") else target
            cost = watched(client, 4, partial(pufast.dask.fit, model, X, given))
            sizes = f"{np.median(cost.received):,.0f} B", format_figure(sum(cost.received), "B")
            lines.append([name, f"{cost.reads:.0f}", str(len(cost.received)), *sizes])
    header = ["Method", "Reads of X", "Passes", "Median reply of a pass", "Sent to the client"]
    yield Table(header, lines, f"On {4 * FILE_ROWS:,} rows:")


if __name__ == "__main__":
    suite.main()
