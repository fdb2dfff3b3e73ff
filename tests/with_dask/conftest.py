import warnings

import dask
import numpy as np
import pytest
from sklearn.base import clone

import pufast.dask


@pytest.fixture(autouse=True)
def _one_task_at_a_time():
    """The quickest scheduler, for every test that names no client."""
    with dask.config.set(scheduler="synchronous"):
        yield


def _fit(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = call()
    return model, [str(each.message) for each in caught if each.category is not ResourceWarning]


def _assert_same_fit(model, here, there, *, client=None, tol=1e-6):
    """Fits on the arguments ``here`` and on the same ones as Dask collections, ``there``."""
    ours, said = _fit(lambda: pufast.dask.fit(clone(model), client=client, **there))
    rest = {name: value for name, value in here.items() if name not in ("X", "y")}
    local, expected = _fit(lambda: clone(model).fit(here["X"], here["y"], **rest))
    assert said == expected
    assert vars(ours).keys() == vars(local).keys()
    for name, value in vars(local).items():
        if name.startswith("_") or not name.endswith("_") or name in ("n_iter_", "evidence_"):
            continue
        found = dask.compute(getattr(ours, name), scheduler=client)[0]
        assert np.asarray(found).dtype == np.asarray(value).dtype, name
        if np.asarray(value).dtype.kind == "f":
            np.testing.assert_allclose(found, value, rtol=tol, atol=tol, err_msg=name)
        else:
            np.testing.assert_array_equal(found, value, err_msg=name)
    answer, rows = getattr(type(model), "decision_function", type(model).predict), here["X"][:500]
    np.testing.assert_allclose(answer(ours, rows), answer(local, rows), rtol=tol, atol=tol)
    return ours


@pytest.fixture
def assert_same_fit():
    return _assert_same_fit
