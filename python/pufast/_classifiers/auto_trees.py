"""The automatic classifier on boosted trees: one model for each way of labeling, and a choice."""

from dataclasses import dataclass, replace

from pufast._classifiers.auto_evidence import Outcome, Trial, can_compare, choose
from pufast._classifiers.auto_space import fit_space
from pufast._classifiers.tree_likelihood import explains_labels, grow_likelihood
from pufast._models.grove import TreeFit
from pufast._models.likelihood_goal import LikelihoodGoal
from pufast._models.scorers import Scorer
from pufast._task import Task

# The labels say whether the propensity rises with f, but under trees hardly how fast. This is
# halfway from random labeling to labeling in proportion to f.
_GAP = 0.5


@dataclass(frozen=True)
class _Grown(Trial):
    fit: TreeFit[LikelihoodGoal]
    propensity: Scorer
    proposal: Outcome | None
    failure: str | None


def fit_trees(task: Task, prior: float, alpha: float) -> Outcome:
    """The linear search proposes what trees cannot find: columns, or a falling propensity."""

    def grow(mechanism: str, gap: float = 0.0, proposal: Outcome | None = None) -> _Grown:
        task.control.failure = None
        linear = None if proposal is None else proposal.propensity
        fit, propensity = grow_likelihood(task, prior, alpha, gap=gap, linear=linear)
        of_rows = -fit.held_out.losses
        task.control.say(f"{mechanism}: log-likelihood {of_rows.sum():.1f}")
        trial = mechanism, alpha, fit.held_out.scores > 0, of_rows, float(of_rows.sum())
        return _Grown(*trial, fit, propensity, proposal, task.control.failure)

    sample, trials = task.sample, [grow("random")]
    if not can_compare(sample.labeled * sample.rows_per_weight):
        return Outcome(trials[0].fit, None, "random", alpha)
    trials.append(grow("gap", _GAP))
    plain = task.linear()
    found = fit_space(plain, prior, plain.auto_alpha(sample.total), fixed_alpha=False)
    if found.columns or (found.mechanism == "gap" and not found.rising):
        trials.append(grow(found.mechanism, proposal=found))

    scored = sample.reweighted(trials[0].fit.held_out.mask)
    best, evidence = choose(task, trials, prior, scored)
    if best.proposal is not None and not explains_labels(task, best.fit):
        best, evidence = choose(task, trials[:-1], prior, scored)
    task.control.failure = best.failure
    propensity = None if best is trials[0] else best.propensity
    outcome = Outcome(best.fit, propensity, best.mechanism, alpha, evidence)
    if best.proposal is None:
        return outcome
    return replace(outcome, rising=found.rising, columns=found.columns)
