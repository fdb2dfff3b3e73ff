"""All that is known of a table's rows: their held-out scores, the checks and an audit."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit
from scipy.stats import betabinom

from pufast._backend import HOST, use_backend
from pufast._classifiers.base import PUClassifier, table_for
from pufast._data.arrays import as_weights
from pufast._data.labels import encode_labels
from pufast._data.params import check_count, check_number, check_rng
from pufast._data.pu_labels import PULabels
from pufast._fit.typing import Seed
from pufast._review import audit as audits
from pufast._review import count as counts
from pufast._review.answers import read_checked, refuse_index_labels
from pufast._review.audit import Audit
from pufast._review.calibration import TAILS, Anchor, RankCurve, fit_curve, heights
from pufast._review.correction import correction, within_bands
from pufast._review.count import Count, Estimate
from pufast._review.out_of_fold import OutOfFold, fit_and_hold_out
from pufast._review.rows import Indexable, as_indexable
from pufast._review.yields import Yields, estimate_yields, stands_for
from pufast._utils.typing import Array, Floats, Given, Positions
from pufast._utils.warn import AssumedRandomnessWarning

_ROWS_NOT_WEIGHTS = "An audit counts rows, and not weights. Rank without sample_weight."
SUREST = 0.99  # only checking a row can say more
_TELLING = 15.0  # evidence that the checked positives differ from the known ones
_FEW_CHECKS = 10
_GIVEN_DEVIATION = 0.03  # of the logarithm of a count that follows from a given prior
_BATCH_DEVIATION = 0.3  # of a batch's log-odds, for what neither the curve nor the columns know


def sides_of(held: OutOfFold, labels: PULabels) -> tuple[Floats, Floats]:
    """Each row's evidence as a labeled and as an unlabeled row, as if labeling were random."""
    labeled = labels.weighted(labels.label) * labels.rows_per_weight
    each = stands_for(held, labels, 1.0) + 1e-12
    each *= (labeled @ each) / (labeled @ each**2)
    return labeled * each, labels.weighted(1 - labels.label) * labels.rows_per_weight


def heights_of(held: OutOfFold, sides: tuple[Floats, Floats]) -> Floats:
    keys = [held.score] if held.hidden is None else [held.score, held.hidden]
    return heights(np.lexsort(keys), held.score, sides)


@dataclass(frozen=True, eq=False)
class Review:
    model: PUClassifier
    X: Indexable
    labels: PULabels
    held: OutOfFold
    answers: Floats
    """For every row: 1 or 0 if it was checked, and otherwise NaN."""
    audit: Audit | None = None

    def __post_init__(self) -> None:
        if self.audit is None:
            return
        listed = int(self.audit.sizes.sum())
        if len(self.answers) < listed + self.audit.found_before:
            raise ValueError(
                f"The audit was drawn from a list of {listed:,} rows, and this table is too short "
                "to hold them. Give the whole table that it was drawn from."
            )
        if self.is_open.sum() + (~np.isnan(self.answers[self.audit.rows])).sum() > listed:
            raise ValueError(
                f"The audit was drawn from a list of {listed:,} rows, but this table has more rows "
                "that are unchecked. Hand back the checks that came before the audit too, with the "
                "table that it was drawn from."
            )

    @cached_property
    def checked(self) -> Positions:
        return np.flatnonzero(~np.isnan(self.answers) & ~self.held.labeled)

    @cached_property
    def is_open(self) -> Array:
        """A mask of the rows that are neither labeled nor checked."""
        return np.isnan(self.answers) & ~self.held.labeled

    @property
    def n_found(self) -> int:
        """The checked rows that were positive."""
        return int(self.answers[self.checked].sum())

    @property
    def n_known(self) -> int:
        return int(self.held.labeled.sum()) + self.n_found

    @cached_property
    def _weight(self) -> Floats:
        return self.labels.weighted(np.ones(len(self.answers)))

    @property
    def found_weight(self) -> float:
        return float(self._weight[self.checked] @ self.answers[self.checked])

    # What the count rests on

    def _audited(self, tail: float = TAILS[0]) -> Estimate | None:
        """The positives that are left by the audit, unless more were found than it allows."""
        if self.audit is None or np.isnan(answers := self.answers[self.audit.rows]).all():
            return None
        whole = audits.counted(self.audit, answers, tail)
        if (since := self.n_known - self.audit.found_before) > whole.interval[1] + 0.5:
            return None
        left = np.clip(np.array([whole.estimate, *whole.interval]) - since, 0, self.is_open.sum())
        return Estimate(float(left[0]), (float(left[1]), float(left[2])))

    @cached_property
    def _given(self) -> float | None:
        """The positives that are left by the given prior, if there is one and it can be true."""
        left = self.labels.n_hidden(self.held.prior) - self.found_weight
        return left if self.held.estimate is None and left > -0.5 else None

    def _anchor(self) -> Anchor | None:
        if (audited := self._audited()) is not None:
            low, total, high = (
                max(left + self.n_found, 0.5)
                for left in (audited.interval[0], audited.estimate, audited.interval[1])
            )
            return Anchor(total, max(float(np.log(high / low)) / 4, _GIVEN_DEVIATION))
        if self._given is None:
            return None
        total = self.labels.n_hidden(self.held.prior) * self.labels.rows_per_weight
        return Anchor(max(total, 0.5), _GIVEN_DEVIATION)

    # What the checks teach

    @cached_property
    def _sides(self) -> tuple[Floats, Floats]:
        return sides_of(self.held, self.labels)

    @cached_property
    def _heights(self) -> Floats:
        return heights_of(self.held, self._sides)

    @cached_property
    def _curve(self) -> RankCurve:
        answers = self.answers[self.checked]
        return fit_curve(self._heights, self._sides, self.checked, answers, self._anchor())

    @cached_property
    def _learned(self) -> tuple[Floats, float]:
        """Each row's log-odds, and the evidence that the checks depend on more than the ranks."""
        z, checked = self._curve.log_odds(self._heights), self.checked
        with use_backend("cpu", self.model.n_jobs) as host:
            if (found := table_for(self.model, host, self.X)) is None:
                return z, 0.0
            term, evidence = correction(host, *found, checked, self.answers[checked], z[checked])
        return within_bands(z, term, self._heights, self._sides[1]), evidence

    @cached_property
    def order(self) -> Positions:
        """The open rows, likeliest first."""
        order = self.held.order()
        if not len(self.checked):
            return order
        order = order[self.is_open[order]]
        return order[np.argsort(-self._learned[0][order], kind="stable")]

    @cached_property
    def probability(self) -> Floats | None:
        """Of every row, or None if the method gives none and nothing has been checked."""
        chance = expit(self._learned[0]) if len(self.checked) else self.held.hidden
        if chance is None:
            return None
        chance = np.where(self.is_open, np.minimum(chance, SUREST), self.answers)
        return np.where(self.held.labeled, 1.0, chance)

    @cached_property
    def chances(self) -> Floats:
        """Those of the rows of `order`. A method without any gets them from its ranks."""
        if self.probability is not None:
            return self.probability[self.order]
        total = Anchor(max(self.count.n_hidden * self.labels.rows_per_weight, 0.5), 0.1)
        curve = fit_curve(self._heights, self._sides, self.checked, np.zeros(0), total)
        return np.minimum(expit(curve.log_odds(self._heights[self.order])), SUREST)

    @property
    def _lacks_misses(self) -> bool:
        """Whether every answer is a yes, though many rows among them have none."""
        if not _FEW_CHECKS < len(self.checked) == self.n_found:
            return False
        above = self._heights > np.median(self._heights[self.checked])
        return bool(10 * (above & self.is_open).sum() > len(self.checked) / 2)

    # The answers

    @cached_property
    def count(self) -> Count:
        labels, held, audit = self.labels, self.held, self.audit
        biased = counts.is_biased(self.model)
        if not self.is_open.any():
            return Count(0.0, (0.0, 0.0), "checks", (), counts.DONE)
        note = audit and audits.unanswered_note(audit, self.answers[audit.rows])
        lacking: tuple[str, ...] = (note,) if note else ()
        if (audited := self._audited()) is not None:
            step = counts.FINISH_AUDIT if lacking else counts.GO_ON
            return Count(audited.estimate, audited.interval, "audit", lacking, step)
        step = counts.AUDIT
        if audit is not None and np.isnan(self.answers[audit.rows]).all():
            lacking, step = (counts.UNANSWERED,), counts.FINISH_AUDIT
        elif audit is not None:
            lacking = (counts.AUDIT_REFUTED,)
        if not len(self.checked):
            plain = counts.from_labels(labels, held.prior, held.estimate, biased)
            step = step if lacking else plain.next_step
            return Count(plain.n_hidden, plain.interval, plain.basis, plain.caveats + lacking, step)
        if self._given is not None:
            left = float(np.clip(self._given, 0, self._weight[self.order].sum()))
            return Count(left, (left, left), "prior", (counts.GIVEN, *lacking), step)
        each, rows = labels.rows_per_weight, self.order
        found = self._curve.positives(self._heights[rows], self.chances, self._weight[rows] * each)
        caveats = (
            *(counts.REFUTED,) * (held.estimate is None),
            counts.FROM_THE_TOP,
            *(counts.ONLY_HITS,) * self._lacks_misses,
            *counts.doubts(labels, biased or self._curve.tilted or self._learned[1] > _TELLING),
            *lacking,
        )
        low, high = (end / each for end in found.interval)
        return Count(found.estimate / each, (low, high), "checks", caveats, step)

    @cached_property
    def yields(self) -> Yields:
        """From the labels alone."""
        return estimate_yields(self.held, self.labels)

    def hits(self, k: int) -> Estimate:
        """The positives among the first k rows of `order`."""
        if not (k := min(k, len(self.order))):
            return Estimate(0.0, (0.0, 0.0))
        if not len(self.checked):
            return self._hits_by_labels(k)
        p = self.chances[:k]
        mean = float(p.mean().clip(1e-9))
        variance = self._curve.variance_of_sum(self._heights[self.order[:k]], p, np.ones(k)) / k**2
        variance += (_BATCH_DEVIATION * float(np.mean(p * (1 - p)))) ** 2
        size = max(mean * (1 - mean) / max(variance, 1e-12) - 1, 1.0)
        low, high = map(float, betabinom.ppf(TAILS, k, mean * size, (1 - mean) * size))
        most = self.count.interval[1] if self.count.basis == "audit" else k
        low, mean, high = (min(each, most) for each in (low, k * mean, high))
        return Estimate(mean, (min(low, mean), max(high, mean)))

    def _hits_by_labels(self, k: int) -> Estimate:
        yields, count = self.yields, self.count
        at = min(k, len(yields.order)) - 1
        low, expected, high = (
            float(part[at]) for part in (yields.low, yields.expected, yields.high)
        )
        if count.basis == "bound":
            high = min(high * count.interval[1] / max(count.n_hidden, 1e-9), k, count.interval[1])
            low = 0.0
        return Estimate(expected, (min(low, expected), max(high, expected)))

    def recall(self, confidence: float) -> float | None:
        """A lower bound on the share of positives that are known, or None without an audit.

        Its denominator is fixed once the audit is answered, so it holds after every round at once.
        """
        if (widest := self._audited()) is None:
            return None
        left = self._audited(1 - confidence) or widest
        known = self.n_known if self.labels.censoring else self.n_found
        return known / (known + left.interval[1]) if left.interval[1] > 0 else 1.0

    def _check_can_audit(self) -> None:
        if self.labels.weight is not None:
            raise ValueError(_ROWS_NOT_WEIGHTS)
        if not len(self.order):
            raise ValueError("Every row is labeled or checked, so there is nothing left to audit.")

    def draw_audit(self, size: int, random_state: Seed) -> Audit:
        self._check_can_audit()
        if (size := check_count("size", size)) > len(self.order):
            raise ValueError(
                f"An audit of {size:,} rows cannot be drawn from the {len(self.order):,} that are "
                "left. Ask for at most that many."
            )
        return audits.draw(self.order, self.chances, size, self.n_known, check_rng(random_state))

    def audit_size(self, margin: float) -> int:
        self._check_can_audit()
        margin = check_number("margin", margin)
        return audits.size_for(self.chances, margin * (self.chances.sum() if margin < 1 else 1))


def read_checks(
    model: PUClassifier, X: Indexable, y: Given, sample_weight: Given, checked: Given, audit: object
) -> Floats:
    """Python's arguments, before any work is done. It gives an answer, or NaN, for each row."""
    size = X.shape[0]
    refuse_index_labels(checked, X)
    if audit is not None and not isinstance(audit, Audit):
        raise ValueError(f"audit is a {type(audit).__name__}. Give what draw_audit returned.")
    if audit is not None and sample_weight is not None:
        raise ValueError(_ROWS_NOT_WEIGHTS)
    if audit is not None and audit.rows.max() >= size:
        raise ValueError("audit was drawn from a longer table than X. Give that table.")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the fit raises them again
        classes, label = encode_labels(HOST, y, size, getattr(model, "pos_label_", model.pos_label))
    return read_checked(checked, label, classes)


def review_of(
    model: PUClassifier,
    X: Given,
    y: Given,
    groups: Given,
    sample_weight: Given,
    answers: Floats | None,
    audit: Audit | None,
) -> Review:
    """Fits the model."""
    X = as_indexable(X)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", AssumedRandomnessWarning)
        held = fit_and_hold_out(model, X, y, groups, sample_weight)
    size, censoring = len(held.labeled), model.scenario == "censoring"
    labels = PULabels(held.labeled * 1.0, as_weights(HOST, sample_weight, size), censoring)
    answers = np.full(size, np.nan) if answers is None else answers
    return Review(model, X, labels, held, answers, audit)
