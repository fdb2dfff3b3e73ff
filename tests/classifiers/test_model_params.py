"""The arguments ``model_params``, ``text`` and ``missing`` are checked, passed on and saved."""

import numpy as np
import pytest

import pufast
from pufast.datasets import label_positives, make_two_gaussians

X, TRUTH = make_two_gaussians(400, prior=0.4, random_state=0)
S = label_positives(TRUTH, 0.5, random_state=0)


def fit(**options):
    return pufast.UPUClassifier(prior=0.4, random_state=0, **options).fit(X, S)


@pytest.mark.parametrize("model", ["forest", "ensemble"])
def test_n_estimators_is_the_size_of_each_forest(model):
    found = pufast.rank(X, S, prior=0.4, model=model, model_params={"n_estimators": 16})
    forests = found.model._decision
    while hasattr(forests, "parts"):
        forests = forests.parts[0]
    assert {len(forest.roots) for forest in forests.forests} == {16}


def test_the_trees_take_their_leaves_and_their_rate():
    def first_leaves(rate):
        settings = {"num_leaves": 2, "learning_rate": rate}
        forest = fit(model="trees", model_params=settings)._decision.forest
        assert (forest.column >= 0).sum() <= len(forest.roots)
        return forest.value[forest.children[forest.roots[0]]]

    slow, fast = first_leaves(0.15), first_leaves(0.3)
    np.testing.assert_allclose(fast, 2 * slow, rtol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model_params": {"num_leaves": 4}}, "no setting of model='linear'. It takes none"),
        ({"model": "trees", "model_params": {"depth": 2}}, "'learning_rate' and 'num_leaves'"),
        ({"model": "trees", "model_params": {"num_leaves": 1}}, r"\['num_leaves'\]=1 .* least 2"),
        ({"model": "trees", "model_params": {"num_leaves": 10**6}}, "at most 131072"),
        ({"model": "trees", "model_params": {"learning_rate": 0}}, r"number in \(0, 1\]"),
        ({"model": "forest", "model_params": {"n_estimators": 2.5}}, "an integer"),
        ({"model_params": [4]}, "Give a dict"),
        ({"text": [1.5]}, "column names or positions"),
        ({"text": True}, "column names or positions"),
        ({"missing": {"a": -1}}, "numbers or strings"),
    ],
)
def test_a_bad_argument_is_refused_everywhere(options, message):
    options = {"model": "linear"} | options
    for call in pufast.rank, pufast.estimate_prior, lambda X, y, **given: fit(**given):
        with pytest.raises(ValueError, match=message):
            call(X, S, **options)


def test_they_are_saved(tmp_path):
    model = fit(model="forest", model_params={"n_estimators": 8}, text=None, missing=[-1, "?"])
    pufast.save(model, tmp_path / "model")
    assert pufast.load(tmp_path / "model").get_params() == model.get_params()
