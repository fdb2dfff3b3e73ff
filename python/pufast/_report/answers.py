"""The sections on how many positives are hidden, on the labeling, and on the ranking."""

from functools import partial
from typing import Any

from pufast import plot
from pufast._report.findings import Findings
from pufast._report.html import (
    Html,
    about,
    caution,
    count,
    p,
    percent,
    quoted,
    section,
    table,
    tag,
)
from pufast._report.pictures import draw_yields, picture
from pufast._report.yields import n_hidden

_DOUBTS = {
    "no signal": "The known positives look just like the other rows, so the table cannot tell "
    "whether few of those are positive or nearly all.",
    "bias": "The known positives may not be typical, and then the table cannot tell how many are "
    "hidden: the truth may lie far outside any range shown here.",
    "too high": "Among the rows that score highest, more are labeled than it allows. Either it is "
    "too high, or the known positives are not typical.",
}


def _steps(found: Findings) -> list[int]:
    """Round numbers of rows to check, up to a few times the number hidden."""
    size = len(found.yields.order)
    most = min(size, max(50, 3 * found.yields.by_chance * size))
    steps = [first * 10**power for power in range(1, 10) for first in (1, 2, 5)]
    steps = [step for step in steps if step <= most] or [size]
    if len(steps) > 7:
        steps = sorted({step for step in steps if str(step)[0] == "1"} | {*steps[-3:]})
    return steps


def _first_batch(found: Findings) -> int:
    enough = found.yields.by_chance * len(found.yields.order)
    steps = _steps(found)
    return max((step for step in steps if step <= min(100, enough)), default=steps[0])


def _between(low: float, high: float) -> str:
    return about(low) if about(low) == about(high) else f"{about(low)} to {about(high)}"


def _interval(found: Findings) -> str:
    assert found.held.estimate is not None
    return _between(*(n_hidden(found.sample, end) for end in found.held.estimate.interval))


def _labeling_verdict(found: Findings) -> tuple[str, str]:
    if found.rejected:
        return "Probably not", "Some were likelier to be labeled, or the share given is too high."
    if found.biased:
        return "Perhaps not", "There are signs that some positives were likelier to be labeled."
    if found.source == "given" and found.check is not None:
        return "No sign of bias", "A test found none, though a mild bias can escape it."
    if found.source == "given":
        return "Not tested", "The warnings at the end say why."
    return "Cannot be told", "A test needs the true share of positives, from outside this table."


def _card(target: str, question: str, answer: str, note: str, doubt: bool) -> Html:
    parts = tag("a", question, href=f"#{target}"), tag("strong", answer), p(note)
    return tag("div", *parts, class_="card doubt" if doubt else "card")


def summary(found: Findings) -> Html:
    shaky = found.doubt is not None
    if found.source == "given":
        note = "This follows from the share that was given. It is not a finding."
    elif shaky:
        note = "Do not rely on this count: the data does not pin it down."
    elif found.source == "estimated":
        note = f"Likely {_interval(found)}, if the known positives are typical."
    else:
        note = "The model's own figure, with no interval."
    batch, yields = _first_batch(found), found.yields
    gain = f"About {about(yields.expected[batch - 1])}"
    luck = f"As many rows picked blindly would hold about {about(yields.by_chance * batch)}."
    if not found.informative:
        gain, luck = "No better than luck", "The model cannot be shown to find positives."
    elif found.too_rosy:
        gain, luck = "Hard to say", f"At best {gain.lower()}, and perhaps far fewer. {luck}"
    elif shaky:
        luck = "This rests on the count, and is as unsure."
    doubt = not found.informative or found.too_rosy or shaky
    return tag(
        "div",
        _card("count", "How many are hidden?", f"About {about(found.n_hidden)}", note, shaky),
        _card("ranking", f"How many are in the top {batch}?", gain, luck, doubt),
        _card("labeling", "Are the known ones typical?", *_labeling_verdict(found), found.biased),
        class_="cards",
    )


def how_many(found: Findings) -> Html:
    sample, prior, estimate = found.sample, found.held.prior, found.held.estimate
    whole = "all rows" if sample.censoring else "the unlabeled rows"
    parts = [
        p(
            tag("strong", f"About {about(found.n_hidden)}"),
            f" of the {count(sample.unlabeled)} unlabeled rows are positive, if {percent(prior)} "
            f"of {whole} are. That share is called the prior.",
            sample.censoring
            and f" It means that {percent(sample.label_frequency(prior))} of the positives are "
            "known so far.",
        )
    ]
    if estimate is None:
        frequency = found.model.label_frequency
        given = "The prior" if frequency is None else "The share of positives that are known"
        parts.append(
            p(
                f"{given} was given to the model, so the count is arithmetic: it has no interval, "
                "and is exactly as right as that figure."
            )
        )
    elif found.source == "estimated":
        parts.append(
            p(
                "The prior was estimated from the table. Allowing for the luck of the sample, the "
                "count is ",
                tag("strong", _interval(found)),
                f". That range does not allow for a failure of the estimate's assumption: "
                f"{estimate.assumption}",
            )
        )
    else:
        parts.append(
            p(
                "The model worked the prior out from its account of how the labels were chosen, "
                "and gives no interval. Had they been chosen at random, the count would be "
                f"{_interval(found)}."
            )
        )
    if found.doubt:
        parts.append(caution(tag("strong", "Do not rely on this count. "), _DOUBTS[found.doubt]))
    if estimate is not None:
        parts.append(
            p(
                f"To settle it, check a few hundred rows picked at random from {whole}, not from "
                "the top of the list. Then fit again, with the share that were positive as the "
                "prior."
            )
        )
    return section("count", "How many positives are hidden?", *parts)


def _propensity_pictures(found: Findings) -> list[Html]:
    if found.held.propensity is None or "propensity" in found.per_row or not found.biased:
        return []
    columns = getattr(found.model, "propensity_columns_", getattr(found.check, "columns", ()))
    return [
        picture(
            partial(lambda column, ax: plot.propensity(found.model, found.X, column, ax=ax), name),
            f"The estimated chance that a positive is labeled, by column {quoted(name)}.",
            f"How the chance of being labeled goes with column {quoted(name)}, by the model.",
        )
        for name in list(columns)[:2]
    ]


def labeling(found: Findings) -> Html:
    verdict, reason = _labeling_verdict(found)
    mechanism = getattr(found.model, "mechanism_", None)
    parts: list[Any] = [
        p(
            "If the known positives are a fair sample of all positives, the hidden ones look like "
            "them. If they were found because they stood out, or because someone looked in one "
            "place, the hidden ones look different, and are harder to count and to find."
        ),
        (caution if found.biased else p)(tag("strong", f"{verdict}. "), reason),
    ]
    if found.check is not None:
        parts.append(p(tag("strong", "In statistical terms. "), found.check.summary))
    if mechanism and (mechanism != "random" or found.source == "given"):
        parts.append(p(tag("strong", "What the model found. "), found.model.explanation_))
    elif mechanism:
        parts.append(
            p(
                tag("strong", "What the model found. "),
                "Allowing for a bias did not fit the labels any better, so it allows for none. "
                "Without a known prior, that is no evidence that there is none.",
            )
        )
    if found.biased and found.held.propensity is None:
        parts.append(
            p(
                "The method used does not learn who gets labeled. Fit again with the automatic "
                "method (AutoPUClassifier), which does, and give it the prior if you know it."
            )
        )
    pictures = _propensity_pictures(found)
    parts.append(pictures and tag("div", *pictures, class_="figures"))
    return section("labeling", "Are the known positives typical?", *parts)


def _outlook(found: Findings) -> Html:
    batch = _first_batch(found)
    gain = about(found.yields.expected[batch - 1])
    if not found.informative:
        return caution(
            tag("strong", "The ranking is no better than luck. "),
            "Known positives do not score clearly higher than other rows. Label more positives, "
            "or add columns that tell more, before you act on the list.",
        )
    if found.too_rosy:
        return caution(
            tag("strong", f"The top {batch} hold at best about {gain} positives. "),
            "The figures below are probably too good, perhaps by far. They need the prior to be "
            "right and the hidden positives to look like the known ones, and the data casts doubt "
            "on that. Check a first batch, and go by what you find there.",
        )
    return p(
        tag("strong", f"Check the top {batch} and expect about {gain} positives. "),
        "Of a positive and a negative picked at random, the model scores the positive higher "
        f"{percent(min(found.auc, 0.999))} of the time (the AUC). Guessing gets 50%.",
        found.biased and " Both figures rest on the model's account of who gets labeled.",
    )


def ranking(found: Findings) -> Html:
    yields, held, steps = found.yields, found.held, _steps(found)
    lines = [
        (
            count(step),
            about(yields.expected[step - 1]),
            "unknown"
            if yields.low[step - 1] >= step * (1 - 1e-9)
            else _between(yields.low[step - 1], yields.high[step - 1]),
            about(yields.by_chance * step),
        )
        for step in steps
    ]
    most = min(len(yields.order), 2 * steps[-1])
    pictures = (
        picture(
            lambda ax: draw_yields(ax, yields, most),
            "Hidden positives found against rows checked. The table above has the same figures.",
            "Where the line flattens, checking more rows finds little.",
        ),
        picture(
            lambda ax: plot.score_distributions(
                held.labeled,
                held.score,
                sample_weight=found.sample.weight,
                bins=int(min(40, max(8, held.labeled.sum() ** 0.5 * 1.5))),
                ax=ax,
            ),
            "Histograms of the scores of the known positives and of the unlabeled rows.",
            "Unlabeled rows that score like the known positives are the candidates.",
        ),
    )
    return section(
        "ranking",
        "How good is the ranking?",
        _outlook(found),
        table(
            ("Check the top", "Expect to find", "Likely range", "Picked blindly"), lines, "numbers"
        ),
        tag(
            "p",
            "Every row was scored by a model that had not seen it. The range comes from where "
            "the known positives then fell in the list, and takes the count above as right.",
            class_="small",
        ),
        tag("div", *pictures, class_="figures"),
    )
