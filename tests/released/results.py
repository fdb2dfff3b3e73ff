"""The classes that users get from a call but cannot import, each reached through a recipe."""

from released.recipes import RECIPES

RESULTS = {
    "PriorEstimate": ("prior-estimate", lambda value: value),
    "PriorSweep": ("prior-sweep", lambda value: value),
    "LabelingCheck": ("labeling-check", lambda value: value),
    "AutoPUClassifier.evidence_": ("auto-linear", lambda model: model.evidence_[0]),
    "BaggingPUClassifier.estimator_": ("bagging-estimator", lambda model: model.estimator_),
    "make_scorer": ("scorer-f1", lambda value: value),
}


def result_class(name, drawn):
    recipe, part = RECIPES[RESULTS[name][0]], RESULTS[name][1]
    return type(part(recipe.make(recipe.rows(drawn))))
