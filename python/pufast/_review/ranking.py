"""The main job: a table's unlabeled rows, in the order in which to check them."""

from pufast._classifiers.auto import AutoPUClassifier
from pufast._classifiers.base import PUClassifier
from pufast._data.added import without_added_columns
from pufast._data.params import check_count, check_number
from pufast._fit.typing import Folds, MissingValues, ModelParams, Seed, TextColumns
from pufast._prior import Prior
from pufast._review.audit import Audit
from pufast._review.count import Estimate
from pufast._review.reasons import Reason, reasons
from pufast._review.review import Review, read_checks, review_of
from pufast._review.rows import as_indexable
from pufast._utils.progress import shown_if_slow
from pufast._utils.typing import Floats, Given, Positions
from pufast._utils.warn import kept_back


class Ranking:
    """The result of `rank`, which describes its attributes."""

    def __init__(self, review: Review) -> None:
        assert review.probability is not None  # the automatic classifier is always calibrated
        count, self._review = review.count, review
        self.order: Positions = review.order
        self.probability: Floats = review.probability
        self.model: PUClassifier = review.model
        self.n_found = review.n_found
        self.n_hidden, self.interval, self.basis = count.n_hidden, count.interval, count.basis
        self.caveats, self.next_step = count.caveats, count.next_step

    def __repr__(self) -> str:
        first = ", ".join(map(str, self.order[:5])) + ", ..." * (len(self.order) > 5)
        lines = [f"Hidden positives: {self._review.count.headline}.", *self.caveats, self.next_step]
        return "\n".join([f"Ranking of {len(self.order):,} unlabeled rows: {first}", *lines])

    def expected_hits(self, k: int) -> Estimate:
        """How many of the first k rows of ``order`` are positive: ``estimate`` and ``interval``.

        From the labels alone the interval starts at 0, so read its top as "up to".
        """
        return self._review.hits(check_count("k", k))

    def reasons(self, rows: Given, n: int = 3) -> list[list[Reason]]:
        """For each of these positions, the ``n`` columns or words that raised its score most.

        Each has ``column``, ``value`` and ``contribution``, and prints as "amount 6,564: high".
        """
        with kept_back([]):  # the fit has warned of what is in these rows
            return reasons(self.model, self._review.X, rows, n)

    def draw_audit(self, size: int, *, random_state: Seed = None) -> Audit:
        """A stratified random sample of ``order``. Check every one of its ``rows``.

        Then ask its ``count``, or give it to `rank` as ``audit``, with its answers in ``checked``.
        """
        return self._review.draw_audit(size, random_state)

    def audit_size(self, margin: float) -> int:
        """About how many checks an audit needs for a 95% interval of plus or minus ``margin``.

        A margin below 1 is a share of the count, and any other a number of rows.
        """
        return self._review.audit_size(margin)

    def recall(self, confidence: float = 0.95) -> float:
        """The least share of all positives that is known so far, at this confidence.

        It needs an audit, and may be asked after every round. Under case-control it is about the
        unlabeled rows alone, and otherwise it counts the labeled positives too.
        """
        found = self._review.recall(check_number("confidence", confidence, 0.5, 1))
        if found is None:
            raise ValueError(
                "Only an audit can vouch for a recall. Call draw_audit, check its rows, and give "
                "rank both the audit and the answers. If you did, see the caveats."
            )
        return found


def rank(
    X: Given,
    y: Given,
    *,
    checked: Given = None,
    audit: Audit | None = None,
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
    checked : dict, optional
        For each row that has been checked, its position and True or False. Give all the checks so
        far, and leave y as it was: they were chosen by score, so they are not known positives.
    audit : optional
        From ``draw_audit``. Its answers are among ``checked``.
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

    order : array
        The positions of the rows that are neither labeled nor checked, likeliest first.
    probability : array of shape (n_rows,)
        Each row's chance of being positive: 1 if it is labeled, its answer if it is checked, and
        otherwise at most 0.99.
    n_hidden, interval : float, and a pair of them
        How many rows of ``order`` are positive. From the labels alone, only the interval's top is
        safe to quote.
    basis : {"bound", "prior", "checks", "audit"}
        What that count rests on. "bound" is the labels alone.
    n_found : int
        How many checked rows were positive.
    caveats, next_step : tuple of str, and str
        In plain sentences.
    model : AutoPUClassifier
        The fitted classifier, for new rows and for `save`. The checks do not change it.

    Its methods are ``expected_hits``, ``reasons``, ``draw_audit``, ``audit_size`` and ``recall``.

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
    X, answers = as_indexable(without_added_columns(X)), None
    if checked is not None or audit is not None:
        answers = read_checks(classifier, X, y, sample_weight, checked, audit)
    with shown_if_slow():
        return Ranking(review_of(classifier, X, y, groups, sample_weight, answers, audit))
