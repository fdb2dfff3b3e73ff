"""What a command found, as facts for --json and as lines for people."""

from pufast._classifiers.answers import FittedState
from pufast._classifiers.base import PUClassifier
from pufast._cli.console import Result
from pufast._cli.problem import TableProblem
from pufast._cli.tables.messages import counted
from pufast._cli.wording import reword
from pufast._prior import PriorEstimate

_TOP_COLUMNS = 5


def _line(name: str, text: str) -> str:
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
            _line("Rows", f"{size:,}: {known} and {size - labeled:,} unlabeled"),
            _line("Columns used", f"{len(kinds):,}"),
            _line("Scenario", problem.scenario),
        ],
    )


def of_prior(problem: TableProblem, prior: float, estimate: PriorEstimate | None) -> Result:
    sample = problem.sample
    labeled, hidden = sample.labeled, sample.n_hidden
    share, count = _percent(prior), f"about {hidden(prior):,.0f}"
    if estimate is None:
        share += " (given)"
    else:
        low, high = estimate.interval
        share += f" (estimated; 95% interval {_percent(low)} to {_percent(high)})"
        count += f" ({hidden(low):,.0f} to {hidden(high):,.0f})"
    facts = {
        "prior": prior,
        "prior_interval": estimate and estimate.interval,
        "n_hidden": hidden(prior),
        "n_hidden_interval": estimate and [*map(hidden, estimate.interval)],
        "label_frequency": labeled / (labeled + hidden(prior)),
        "assumption": estimate and estimate.assumption,
    }
    lines = [_line("Prior", share), _line("Hidden positives", count)]
    return Result(facts, lines + ([_line("Assumed", estimate.assumption)] if estimate else []))


def of_model(problem: TableProblem, model: PUClassifier) -> Result:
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
    lines = [_line("Method", f"{problem.options.method}, {problem.options.model}")]
    lines += [_line("Labeling", explanation)] if explanation else []
    prior = of_prior(problem, model.prior_, FittedState.of(model).prior_estimate)
    return joined(of_table(problem), prior, Result(facts, [*lines, _line("Main columns", top)]))


def of_better_model(problem: TableProblem) -> Result:
    advice = "--model ensemble usually ranks new rows better than this linear model."
    return Result({}, [_line("Next", advice)] * (problem.options.model == "linear"))


def of_outputs(**paths: str | None) -> Result:
    written = ", ".join(path for path in paths.values() if path)
    return Result(paths, [_line("Wrote", written)] if written else [])


def of_scores(rows: int, positive: int) -> Result:
    lines = [_line("Rows", f"{rows:,}, of which {positive:,} are predicted positive")]
    return Result({"n_rows": rows, "n_predicted_positive": positive}, lines)
