"""The test of random labeling in plain words."""

from pufast._fit.context import FitContext
from pufast.diagnostics._labeling_bound import LEVEL
from pufast.diagnostics._labeling_drivers import Drivers


def top_rows(rows: int, share: float) -> str:
    return f"Of the {rows:,} held-out rows that score highest, {share:.1%} are labeled"


def without_prior(top: str, max_prior: float, *, estimated: bool) -> list[str]:
    reason = (
        "A prior estimated from these labels assumes the very thing to be tested"
        if estimated
        else "No prior was given"
    )
    bound = f", so the labeling is biased if the true prior is above {max_prior:.3g}"
    return [
        f"{reason}, so there is no test and no p-value: labels that favour typical positives are "
        "indistinguishable from unbiased labels of a rarer class.",
        "Give a prior or label_frequency that you know from elsewhere.",
        "What follows is only what the model's shape suggests.",
        f"{top}{bound if max_prior < 1 else ''}.",
        "Nothing here rules out a bias.",
    ]


def with_prior(
    top: str, max_prior: float, prior: float, frequency: float, p_value: float
) -> list[str]:
    p = "p < 0.0001" if p_value < 1e-4 else f"p = {p_value:.2g}"
    shares = f"{top}; apart from chance, random labeling allows at most {frequency:.1%}."
    if p_value < LEVEL:
        return [
            f"With a prior of {prior:.3g}, there is evidence against random labeling ({p}).",
            shares,
            "A wrong prior also rejects: the same labels would pass with a prior below "
            f"{max_prior:.3g}.",
        ]
    limit = f"above {max_prior:.3g}" if max_prior < 1 else "that is too high"
    return [
        f"With a prior of {prior:.3g}, there is no evidence against random labeling ({p}).",
        shares,
        "That is no proof: the test misses a weak bias, a bias towards hard cases, and one that "
        "too low a prior hides.",
        f"A wrong prior also rejects, as one {limit} {'would' if max_prior < 1 else 'can'}.",
    ]


def _name(context: FitContext, column: int) -> str:
    if context.table.names is None or (names := context.table.encoded_names) is None:
        return f"column {column}"
    return repr(str(names[column]))


def _effect(context: FitContext, column: int, slope: float) -> str:
    higher = "" if context.table.origin[column] in context.table.categorical else " is higher"
    return f"{'more' if slope > 0 else 'less'} often where {_name(context, column)}{higher}"


def pattern(context: FitContext, drivers: Drivers, rejected: bool) -> list[str]:
    if drivers.columns:
        terms = zip(drivers.columns, drivers.slopes, strict=True)
        listed = ", and ".join(_effect(context, *term) for term in terms)
        return [
            f"A model of the labeling suggests that positives are labeled {listed}.",
            "That rests on the model, not on a test, and a column may stand in for a related one.",
            *["Labeling by how typical a positive is would look much the same."]
            * drivers.nearly_typicality,
        ]
    if rejected and drivers.typicality > 0:
        others = " and ".join(_name(context, column) for column in drivers.runners_up)
        return [
            "The evidence points to how typical a positive is, not to particular columns: the "
            "more a positive looks like one, the more often it is labeled.",
            *([f"Labeling by {others} would look much the same."] if others else []),
        ]
    if drivers.typicality < 0:
        return [
            "The likeliest positives are labeled less often than a model expects. Either hard "
            "cases were favoured, or the prior is too low, or no row is surely positive: these "
            "labels cannot tell which."
        ]
    return ["No column stands out as the cause."] if rejected else []
