"""What a command found, as facts for --json and as lines for people."""

import math
from argparse import Namespace

from pufast._classifiers.answers import FittedState
from pufast._classifiers.base import PUClassifier
from pufast._cli.console import Result
from pufast._cli.problem import TableProblem
from pufast._cli.tables.messages import counted
from pufast._cli.wording import reword
from pufast._prior import PriorEstimate
from pufast._review import count as counts
from pufast._review.count import Count, from_labels, is_biased
from pufast._review.review import Review

_TOP_COLUMNS = 5


def entry(name: str, text: str) -> str:
    return f"{name + ':':<19}{text}"


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def joined(*parts: Result, aside: bool = False) -> Result:
    facts = {name: value for part in parts for name, value in part.facts.items()}
    return Result(facts, [line for part in parts for line in part.lines], aside)


def of_table(problem: TableProblem) -> Result:
    size, labeled, kinds = len(problem.y), int(problem.y.sum()), problem.schema.kinds
    facts = {"n_rows": size, "n_labeled": labeled, "n_unlabeled": size - labeled}
    known = counted(labeled, "known positive")
    return Result(
        facts | {"columns": kinds, "scenario": problem.scenario, "model": problem.options.model},
        [
            entry("Rows", f"{size:,}: {known} and {size - labeled:,} unlabeled"),
            entry("Columns used", f"{len(kinds):,}"),
            entry("Scenario", problem.scenario),
        ],
    )


def of_count(
    problem: TableProblem, count: Count, estimate: PriorEstimate | None, found: int = 0
) -> Result:
    """``found`` is how many checked rows were positive."""
    sample, given = problem.sample, count.basis == "prior"
    low, prior, high = (
        sample.prior_from_hidden((found + left) / sample.unlabeled)
        for left in (count.interval[0], count.n_hidden, count.interval[1])
    )
    if given and not found:
        prior = problem.options.prior
    share = {
        "prior": f"{_percent(prior)} (given)",
        "bound": f"at most {_percent(high)}; taken as {_percent(prior)}",
    }.get(count.basis, f"{_percent(prior)} ({_percent(low)} to {_percent(high)})")
    facts = {
        "prior": prior,
        "prior_interval": None if given else (low, high),
        "n_hidden": count.n_hidden,
        "n_hidden_interval": None if given else count.interval,
        "label_frequency": sample.labeled / (sample.labeled + found + count.n_hidden),
        "assumption": estimate.assumption if estimate and count.basis == "bound" else None,
        "basis": count.basis,
        "caveats": count.caveats,
    }
    lines = [entry("Hidden positives", count.headline), entry("Prior", share)]
    return Result(facts, lines + [entry("Caution", caveat) for caveat in count.caveats])


def of_prior(
    problem: TableProblem, prior: float, estimate: PriorEstimate | None, biased: bool = False
) -> Result:
    return of_count(problem, from_labels(problem.sample, prior, estimate, biased), estimate)


def _of_method(problem: TableProblem, model: PUClassifier) -> Result:
    importances = model.named_importances_.sort_values(ascending=False, kind="stable")
    explanation = reword(model.explanation_) if hasattr(model, "explanation_") else None
    facts = {
        "method": problem.options.method,
        "mechanism": getattr(model, "mechanism_", None),
        "explanation": explanation,
        "calibrated": bool(model.calibrated_),
        "importances": importances.to_dict(),
    }
    top = ", ".join(f"{name} {share:.0%}" for name, share in importances[:_TOP_COLUMNS].items())
    lines = [entry("Method", f"{problem.options.method}, {problem.options.model}")]
    # Without a given prior, finding no bias is no evidence, and the count's caveat says the rest.
    if explanation and (is_biased(model) or problem.options.prior != "auto"):
        lines.append(entry("Labeling", explanation))
    return Result(facts, [*lines, entry("Main columns", top)])


def of_model(problem: TableProblem, model: PUClassifier) -> Result:
    estimate = FittedState.of(model).prior_estimate
    prior = of_prior(problem, model.prior_, estimate, is_biased(model))
    return joined(of_table(problem), prior, _of_method(problem, model))


def _of_batch(review: Review, batch: int) -> Result:
    hits, batch = review.hits(batch), min(batch, len(review.order))
    low, high = hits.interval
    text = f"about {hits.estimate:,.0f} positives ({low:,.0f} to {high:,.0f})"
    if review.count.basis == "bound":
        text = f"up to {high:,.0f} positives"
    facts = {"batch": batch, "expected_hits": hits.estimate, "expected_hits_interval": (low, high)}
    return Result(facts, [entry(f"In the top {batch:,}", text)] * (batch > 0))


def _of_recall(review: Review, target: float | None, confidence: float) -> Result:
    recall, lines = review.recall(confidence), []
    reached = None if recall is None or target is None else recall >= target
    if recall is not None:
        text = (
            f"at least {math.floor(1000 * recall) / 10:g}%, with {_percent(confidence)} confidence"
        )
        lines.append(entry("Recall", text))
    if target is not None:
        verdicts = {None: "cannot be judged without an audit", True: "is reached"}
        verdict = verdicts.get(reached, "is not shown to be reached")
        lines.append(entry("Target", f"a recall of {_percent(target)} {verdict}"))
    return Result({"recall_at_least": recall, "target_reached": reached}, lines)


def of_review(problem: TableProblem, review: Review) -> Result:
    options, checked = problem.options, len(review.checked)
    progress = Result(
        {"n_checked": checked, "n_found": review.n_found},
        [entry("Found so far", f"{review.n_found:,} in {counted(checked, 'checked row')}")]
        * (checked > 0),
    )
    return joined(
        of_table(problem),
        _of_method(problem, review.model),
        progress,
        of_count(problem, review.count, review.held.estimate, review.n_found),
        _of_batch(review, options.batch),
        _of_recall(review, options.target_recall, options.confidence),
    )


def of_audit(size: int, listed: int, margin: float, if_larger: float) -> Result:
    larger = f"; ± {if_larger:,.0f} with {min(4 * size, listed):,} rows" * (size < listed)
    return Result(
        {"audit_size": size, "expected_margin": margin},
        [
            entry("Audit", f"{size:,} of the {listed:,} unchecked rows"),
            entry("Likely margin", f"± {margin:,.0f} positives{larger}"),
        ],
    )


def of_next_step(step: str, options: Namespace) -> Result:
    """With how to take it on the command line."""
    handing_back = "Type yes or no into pu_checked, and give the file to pufast rank --checked"
    how = {
        counts.CHECK: handing_back + ", with --id" * (options.id is None) + ".",
        counts.ANSWER_AUDIT: handing_back + ".",
        counts.AUDIT: "See pufast audit --help.",
    }.get(step, "")
    if options.command not in ("rank", "audit"):
        how = "pufast rank writes that list."
    return Result({"next_step": step}, [entry("Next", f"{step} {how}".rstrip())])


def of_better_model(problem: TableProblem) -> Result:
    advice = "--model ensemble usually ranks new rows better than this linear model."
    return Result({}, [entry("Tip", advice)] * (problem.options.model == "linear"))


def of_outputs(**paths: str | None) -> Result:
    written = ", ".join(path for path in paths.values() if path)
    return Result(paths, [entry("Wrote", written)] if written else [])


def of_scores(rows: int, positive: int) -> Result:
    lines = [entry("Rows", f"{rows:,}, of which {positive:,} are predicted positive")]
    return Result({"n_rows": rows, "n_predicted_positive": positive}, lines)
