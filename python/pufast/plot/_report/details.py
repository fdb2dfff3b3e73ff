"""The sections on other priors, the assumptions and the warnings."""

from pufast._classifiers.base import is_for_biased_labels
from pufast.plot._models import prior_sweep
from pufast.plot._report.findings import Findings
from pufast.plot._report.html import Html, about, bullets, count, p, percent, section, table, tag
from pufast.plot._report.pictures import picture

_MOST_NOTES = 20
_MODELS = {
    "linear": "a linear model, in which each column adds to the score on its own",
    "rbf": "a kernel model, which scores a row by the rows that it resembles",
    "trees": "boosted decision trees",
    "forest": "forests of decision trees",
    "ensemble": "forests of decision trees, combined with linear and kernel models",
}


def other_priors(found: Findings) -> Html:
    heading, sweep = "What if the prior is wrong?", found.sweep
    if sweep is None:
        return section("prior", heading, p("This was not tried. The warnings at the end say why."))
    lines = [
        (
            percent(prior) + "\N{NO-BREAK SPACE}(used)" * bool(prior == sweep.reference),
            about(found.labels.n_hidden(prior)),
            f"{kept * sweep.top:.0f}",
            percent(same),
        )
        for prior, kept, same in zip(
            sweep.priors, sweep.top_agreement, sweep.agreement, strict=True
        )
    ]
    kept = float(sweep.top_agreement.min())
    sampled = len(found.checked_rows) < len(found.held.labeled)
    return section(
        "prior",
        heading,
        p(
            f"The model was fitted again with priors from {percent(sweep.priors[0])} to "
            f"{percent(sweep.priors[-1])}",
            sampled and f", on a sample of {count(len(found.checked_rows))} rows",
            f". Each time at least {kept * sweep.top:.0f} of the top {sweep.top} rows stayed there",
            ", so the list holds up even if the count does not. "
            if kept >= 0.7
            else ", so the list itself depends on the prior. ",
            f"{percent(sweep.share_stable)} of the unlabeled rows got the same verdict, positive "
            "or negative, throughout.",
        ),
        tag(
            "div",
            table(
                ("Prior", "Hidden positives", f"Still in the top {sweep.top}", "Same verdict"),
                lines,
                "numbers",
            ),
            picture(
                lambda ax: prior_sweep(sweep, ax=ax),
                "How the verdicts and the top of the list move with the prior, as in the table.",
                "The flatter a line, the less the prior matters to it.",
            ),
            class_="figures",
        ),
    )


def assumptions(found: Findings) -> Html:
    model, held = found.model, found.held
    outside = getattr(model, "estimator", None)
    kind = _MODELS.get(model.model, model.model) if outside is None else type(outside).__name__
    if "propensity" in found.per_row:
        chosen = "Each positive's chance of being labeled was given, and is right."
    elif found.corrected:
        chosen = "The model's account of who gets labeled is near the truth."
    elif is_for_biased_labels(model) and held.propensity is None:
        chosen = "The more clearly a row is positive, the likelier it was to be labeled."
    else:
        chosen = "Every positive had the same chance of being labeled."
    items = [
        "Every known positive is truly positive. An unlabeled row may be either.",
        "The table is one sample, in which some of the positives were labeled."
        if found.labels.censoring
        else "The known positives were gathered apart from the unlabeled rows, and those are a "
        "fair sample of the whole population.",
        chosen,
        "Positives of a kind that nobody has labeled can be neither found nor counted.",
        "Rows of one group were always held out together."
        if "groups" in found.per_row
        else "Rows are independent. If several belong to one person or place, give that as the "
        "group, or the ranking will look better than it is.",
        "sample_weight" in found.per_row
        and "Rows have weights. Totals are sums of weights, but the top of the list counts rows.",
        f"The method is {type(model).__name__}, with {kind}. Rows were scored in {held.n_folds} "
        "parts, each by a fit to the others.",
    ]
    return section("assumptions", "What was assumed?", bullets(items))


def warnings_raised(notes: list[str]) -> Html | None:
    if not notes:
        return None
    more = len(notes) - _MOST_NOTES
    items = [*notes[:_MOST_NOTES], more > 0 and f"And {count(more)} more."]
    return section("warnings", "Warnings", bullets(items))
