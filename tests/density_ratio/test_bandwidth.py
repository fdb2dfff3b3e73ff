"""Columns in different units, useless bandwidths, and lists of them."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import pufast
from pufast.density_ratio import KLIEP, KMM, ULSIF

estimators = pytest.mark.parametrize(
    "make", [KMM, partial(KMM, solver="exact", alpha=0.01), ULSIF, KLIEP]
)


def survey(women):
    rng = np.random.default_rng(0)
    return [
        pd.DataFrame({"woman": (rng.random(n) < share) * 1.0, "income": rng.gamma(2, 2e4, n)})
        for n, share in zip((600, 1500), women, strict=True)
    ]


def normals(seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(0, 2, (800, 2)), rng.normal(0, 1, (800, 2))


@estimators
def test_a_swamped_column_is_named_and_the_cure_works(make):
    sample, population = survey((0.25, 0.5))
    with pytest.warns(UserWarning, match=r"'income' swamps.*'woman'"):
        make(random_state=0).fit(sample, population)
    weights = make(random_state=0).fit(sample / sample.std(), population / sample.std()).weights_
    assert np.average(sample.woman, weights=weights) == pytest.approx(0.5, abs=0.08)


def test_units_that_hide_no_difference_draw_no_warning():
    KMM(random_state=0).fit(*survey((0.3, 0.3)))


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_matrix])
def test_a_hidden_difference_in_spread(form):
    source, target = normals()
    with pytest.warns(UserWarning, match=r"Column 0 swamps.*column 1"):
        KMM(random_state=0).fit(form(source * [500, 1]), form(target * [1000, 1]))


@estimators
@pytest.mark.parametrize(("gamma", "found"), [(1e-9, "nearly 1"), (1e5, "nearly 0")])
def test_a_flat_kernel_warns(make, gamma, found):
    source = normals()[0]
    with pytest.warns(UserWarning, match=found):
        make(gamma=gamma, random_state=0).fit(source, source)


@pytest.mark.filterwarnings("ignore:.*predicts one class only")
@pytest.mark.parametrize(("gamma", "found"), [(1e-9, "nearly 1"), (1e6, "nearly 0")])
def test_a_classifiers_flat_kernel_warns(gamma, found):
    model = pufast.UPUClassifier(model="rbf", gamma=gamma, prior=0.3, random_state=0)
    with pytest.warns(UserWarning, match=found):
        model.fit(normals()[0], np.arange(800) < 80)


@estimators
@pytest.mark.parametrize(("seed", "form"), [(0, list), (1, np.array)])
def test_a_list_of_gammas_is_searched(make, seed, form, tmp_path):
    model = make(gamma=form([1e-6, 0.3, 300, 1000, 3000]), random_state=0).fit(*normals(seed))
    assert model.gamma_ == 0.3
    pufast.save(model, tmp_path / "ratio.pufast")
    assert list(pufast.load(tmp_path / "ratio.pufast").gamma) == list(model.gamma)


@pytest.mark.parametrize("gamma", [[], [1, -1], [1, "auto"], [[1, 2]]])
def test_a_bad_list_is_refused(gamma):
    with pytest.raises(ValueError, match="a list of such numbers"):
        KMM(gamma=gamma).fit(*normals())
