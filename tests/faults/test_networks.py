"""The same faults, for the classifier that trains a network."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from faults.cases import PRIOR, advice_is_expected, apart, auc

pytest.importorskip("torch", reason="pufast.torch needs PyTorch")
pt = pytest.importorskip("pufast.torch")

pytestmark = advice_is_expected
X, S, TRUTH = apart()


def network(**options):
    return pt.NeuralPUClassifier(
        prior=PRIOR, max_iter=4, learning_rate=0.02, n_jobs=1, random_state=0, **options
    )


@pytest.mark.parametrize("method", ["wpu", "upu", "nnpu", "pusb", "sarpu", "pgpu", "adaptive"])
def test_400_rows_with_a_few_positives(method):
    assert auc(network(method=method).fit(*apart(labeled=0.05)[:2]), X, TRUTH) > 0.8
    with pytest.raises(ValueError, match=r"There is 1 labeled row.* at least 2"):
        network(method=method).fit(*apart(labeled=0.01)[:2])


def test_rows_sorted_by_label():
    order = np.argsort(S + TRUTH, kind="stable")
    assert auc(network(batch_size=64).fit(X[order], S[order]), X, TRUTH) > 0.95


def test_far_from_the_data_chances_stay_chances_and_the_top_has_no_ties():
    model = network().fit(X, S)
    chances = model.predict_proba(np.vstack([size * X[:10] for size in (-1e200, -1e6, 30, 1e30)]))
    assert ((chances >= 0) & (chances <= 1)).all()
    assert len(set(model.decision_function(np.outer(np.linspace(2, 1000, 100), [1, 1, 0])))) == 100


def test_spellings_of_the_labels_agree():
    first, *others = (network().fit(X, y).decision_function(X) for y in (S, 2 * S - 1, S == 1))
    for scores in others:
        assert_array_equal(scores, first)


def test_a_dask_vector_of_attributes_is_not_loaded():
    attributes = pytest.importorskip("dask.array").from_array(X[:, 0])
    with pytest.raises(TypeError, match="attributes is a Dask collection"):
        network(method="sarpu").fit(X, S, attributes=attributes)
