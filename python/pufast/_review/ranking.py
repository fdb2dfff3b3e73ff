"""The main job: a table's unlabeled rows, in the order in which to check them."""

from dataclasses import dataclass

import numpy as np

from pufast._classifiers.auto import AutoPUClassifier
from pufast._fit.typing import Folds, MissingValues, ModelParams, Seed, TextColumns
from pufast._prior import Prior
from pufast._review.out_of_fold import fit_and_hold_out
from pufast._utils.progress import shown_if_slow
from pufast._utils.typing import Floats, Given, Positions


@dataclass(frozen=True, eq=False, repr=False)
class Ranking:
    """The result of `rank`."""

    order: Positions
    """The positions of the unlabeled rows, likeliest hidden positive first."""
    probability: Floats
    """Each row's chance of being positive, given all that is known of it: 1 if it is labeled."""
    model: AutoPUClassifier
    """The fitted classifier, for new rows and for `save`."""

    def __repr__(self) -> str:
        first = ", ".join(map(str, self.order[:5])) + ", ..." * (len(self.order) > 5)
        return f"<Ranking of {len(self.order):,} unlabeled rows: {first}>"


def rank(
    X: Given,
    y: Given,
    *,
    prior: Prior = "auto",
    label_frequency: float | None = None,
    scenario: str = "censoring",
    model: str = "ensemble",
    gamma: float | str = "auto",
    n_components: int = 256,
    alpha: float | str = "auto",
    standardize: bool = True,
    model_params: ModelParams = None,
    text: TextColumns = "auto",
    missing: MissingValues = "auto",
    pos_label: object = None,
    cv: Folds = 5,
    tol: float = 1e-6,
    max_iter: int = 200,
    sample_weight: Given = None,
    groups: Given = None,
    device: str = "auto",
    n_jobs: int | None = None,
    random_state: Seed = None,
    verbose: bool | int = False,
) -> Ranking:
    """Put a table's hidden positives at the top of a list.

    Each row is scored by models that did not see it. If the known positives turn out to have been
    chosen by some column, the ranking allows for that.

    Parameters
    ----------
    X : array, sparse matrix or data frame of shape (n_rows, n_columns)
        NaN is a missing value. A frame may hold categories, booleans and dates.
    y : array of shape (n_rows,)
        1 for a known positive, 0 for an unlabeled row; or any two values, with ``pos_label``.
    prior : float or "auto", default="auto"
        The share of all rows that are positive. The order hardly depends on it, but the
        probabilities do, and an estimate can be far too high. Give it if you know it.
    model : {"ensemble", "forest", "linear", "rbf", "trees"}, default="ensemble"
    groups : array of shape (n_rows,), optional
        Rows of one group, such as one patient's visits, are held out together.

    The other arguments are those of `AutoPUClassifier` and of its ``fit``.

    Returns
    -------
    An object with these attributes:

    order : array of shape (n_unlabeled,)
        The positions of the unlabeled rows, likeliest hidden positive first.
    probability : array of shape (n_rows,)
        Each row's chance of being positive. It is 1 for a labeled row.
    model : AutoPUClassifier
        The fitted classifier, for new rows and for `save`.

    Examples
    --------
    >>> from pufast import rank
    >>> from pufast.datasets import label_positives, make_two_gaussians
    >>> X, truth = make_two_gaussians(2000, random_state=0)
    >>> y = label_positives(truth, 0.3, random_state=0)
    >>> found = rank(X, y, prior=0.5, random_state=0)
    >>> bool(truth[found.order[:100]].mean() > 0.9)
    True
    """
    classifier = AutoPUClassifier(
        prior=prior,
        label_frequency=label_frequency,
        scenario=scenario,
        model=model,
        gamma=gamma,
        n_components=n_components,
        alpha=alpha,
        standardize=standardize,
        model_params=model_params,
        text=text,
        missing=missing,
        pos_label=pos_label,
        cv=cv,
        tol=tol,
        max_iter=max_iter,
        device=device,
        n_jobs=n_jobs,
        random_state=random_state,
        verbose=verbose,
    )
    with shown_if_slow():
        scored = fit_and_hold_out(classifier, X, y, groups, sample_weight)
    assert scored.hidden is not None  # the automatic classifier is always calibrated
    return Ranking(scored.order(), np.where(scored.labeled, 1.0, scored.hidden), classifier)
