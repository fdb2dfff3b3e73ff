"""Thread counts, fork, other Python threads, and Ctrl-C."""

import multiprocessing
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

import pufast
from problems import logistic_problem
from pufast import _core
from pufast._utils import quota as _quota
from pufast._utils import threads as _threads

DATA = logistic_problem(30_000)


def fit(n_jobs=4):
    return pufast.UPUClassifier(prior=DATA.prior, n_jobs=n_jobs).fit(DATA.X, DATA.s).coef_


def test_the_default_obeys_every_limit(monkeypatch):
    with threadpool_limits(1):
        assert _threads.resolve_threads(None) == 1
        assert _threads.resolve_threads(3) == 3
    monkeypatch.setattr(_threads, "_libraries", list)
    monkeypatch.setattr(_threads, "_cores", lambda: 8)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert [_threads.resolve_threads(n) for n in (None, -1, -2, -20)] == [8, 8, 7, 1]
    monkeypatch.setenv("OMP_NUM_THREADS", "3,2")
    assert _threads.resolve_threads(None) == 3


def first_version(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": f"{quota}\n", f"{folder}/cpu.cfs_period_us": "50000\n"}


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/\n", {"cpu.max": "300000 100000\n"}, 3),
        ("0::/\n", {"cpu.max": "max 100000\n"}, 8),
        ("0::/\n", {"cpu.max": "10000 100000\n"}, 1),
        ("0::/\n", {"cpu.max": "110000 100000\n"}, 1),
        ("0::/\n", {"cpu.max": "150000 100000\n"}, 2),
        ("0::/\n", {"cpu.max": "6400000 100000\n"}, 8),
        ("0::/\n", {"cpu.max": ""}, 8),
        ("0::/a/b:c\n", {"a/cpu.max": "200000 100000", "a/b:c/cpu.max": "400000 100000"}, 2),
        ("0::/a\n", {"a/cpu.max": "400000 100000", "b/cpu.max": "100000 100000"}, 4),
        ("3:cpuset:/b\n2:cpu,cpuacct:/a\n0::/\n", first_version("cpu/a", 250_000), 5),
        ("2:cpu:/docker/unmounted\n", first_version("cpu", 100_000), 2),
        ("2:cpu:/\n", first_version("cpu", -1), 8),
        (None, {}, 8),
    ],
)
def test_the_default_follows_a_cgroup_quota(membership, files, expected, tmp_path, monkeypatch):
    for name, text in (files | ({"membership": membership} if membership else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(_quota, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(_quota, "_MOUNT", tmp_path)
    monkeypatch.setattr("joblib.cpu_count", lambda: 8)
    monkeypatch.setattr(_threads, "_cores", _threads._cores.__wrapped__)
    monkeypatch.setattr(_threads, "_libraries", list)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert _threads.resolve_threads(None) == expected


def test_the_thread_count_changes_only_rounding():
    assert_allclose(fit(1), fit(7), atol=1e-9)


def test_fits_in_several_python_threads_agree_and_restore_blas():
    before = threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(fit, [4] * 12))
    assert_array_equal(results, [fit()] * 12)
    assert threadpool_info() == before


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_fit():
    expected = fit()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(fit).get(timeout=60), expected)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_signal_stops_a_pass_that_would_take_days(threads):
    """The rows overlap in memory. Were the signal not seen, the test would never end."""
    rows = np.broadcast_to(np.ones(10**6), (10**11, 10**6))
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        with pytest.raises(KeyboardInterrupt):
            _core.column_moments(_core.CheckedMatrix(rows), None, threads)
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert np.isfinite(fit()).all()


def test_show_config(capsys):
    pufast.show_config()
    printed = capsys.readouterr().out
    assert f"instruction set: {_core.active_isa()}" in printed
    assert f"threads: {_threads.allowed_threads()}" in printed
    assert "CUDA: " in printed
