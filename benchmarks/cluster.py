"""Fits on a Dask cluster whose workers cannot hold the table."""

import pickle
import tempfile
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
def cluster_with(files):
    """A client, and the columns and the labels of a new folder of Parquet files."""
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    import pufast.dask  # noqa: F401

    with (
        tempfile.TemporaryDirectory() as folder,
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


@suite.case
def reads_of_each_method():
    """Four of the same files, with none of X kept in memory. The prior is given, except where it
    says otherwise. A density ratio's target is the labeled rows, and only reads of the source
    count. A pass that is no read of X works on labels or scores."""
    models = {name: classifier(name, prior=PRIOR) for name in METHODS}
    models["uPU, prior estimated"] = classifier("uPU")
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
