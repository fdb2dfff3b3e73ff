"""The automatic classifier on a flexible model: one fit for each way of labeling, and a choice."""

from dataclasses import dataclass, replace

from pufast._classifiers.auto.coefficients import fit_coefficients
from pufast._classifiers.auto.evidence import Outcome, Trial, can_compare, choose
from pufast._classifiers.free_fit import explains_labels
from pufast._fit.context import FitContext
from pufast._models.base import Fit
from pufast._models.functions import DecisionFunction

# The labels say whether the propensity rises with f, but under trees hardly how fast. This is
# halfway from random labeling to labeling in proportion to f.
_GAP = 0.5


@dataclass(frozen=True)
class _FlexibleTrial(Trial):
    fit: Fit
    propensity: DecisionFunction
    proposal: Outcome | None
    failure: str | None


def fit_flexibly(context: FitContext, prior: float, alpha: float) -> Outcome:
    """The linear search proposes what the model cannot find: columns, or a falling propensity."""

    def attempt(
        mechanism: str, gap: float = 0.0, proposal: Outcome | None = None
    ) -> _FlexibleTrial:
        context.report.failure = None
        linear = None if proposal is None else proposal.propensity
        fit, propensity = context.model.maximize_likelihood(prior, alpha, gap=gap, linear=linear)
        of_rows = -fit.held_out.losses
        context.options.solver.say(f"{mechanism}: log-likelihood {of_rows.sum():.1f}")
        trial = mechanism, alpha, fit.held_out.scores > 0, of_rows, float(of_rows.sum())
        return _FlexibleTrial(*trial, fit, propensity, proposal, context.report.failure)

    labels, trials = context.labels, [attempt("random")]
    if not can_compare(labels.labeled * labels.rows_per_weight):
        return Outcome(trials[0].fit, None, "random", alpha)
    trials.append(attempt("gap", _GAP))
    plain = context.linear()
    found = fit_coefficients(plain, prior, plain.model.auto_alpha(labels.total), fixed_alpha=False)
    if found.columns or (found.mechanism == "gap" and not found.rising):
        trials.append(attempt(found.mechanism, proposal=found))

    scored = labels.reweighted(trials[0].fit.held_out.mask)
    best, evidence = choose(context, trials, prior, scored)
    if best.proposal is not None and not explains_labels(context, best.fit):
        best, evidence = choose(context, trials[:-1], prior, scored)
    context.report.failure = best.failure
    propensity = None if best is trials[0] else best.propensity
    outcome = Outcome(best.fit, propensity, best.mechanism, alpha, evidence)
    if best.proposal is None:
        return outcome
    return replace(outcome, rising=found.rising, columns=found.columns)
