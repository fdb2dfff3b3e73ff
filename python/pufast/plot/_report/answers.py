"""The summary, and the section on how many positives are hidden."""

from pufast.plot._report.findings import Findings
from pufast.plot._report.html import Html, about, between, caution, count, p, percent, section, tag
from pufast.plot._report.labeling import labeling_verdict
from pufast.plot._report.ranking import first_batch

_DOUBTS = {
    "no signal": "The known positives look just like the other rows, so the table cannot tell "
    "whether few of those are positive or nearly all.",
    "bias": "The known positives may not be typical, and then the table cannot tell how many are "
    "hidden: the truth may lie far outside any range shown here.",
    "too high": "Among the rows that score highest, more are labeled than it allows. Either it is "
    "too high, or the known positives are not typical.",
    "nearly all": "It says that most positives are known already. That may be so, but the table "
    "would look the same if one kind of positive was nearly always labeled and others hardly ever.",
    "few": "It rests on very few known positives, and such an estimate is often far too high.",
}


def _interval(found: Findings) -> str:
    assert found.held.estimate is not None
    return between(*map(found.labels.n_hidden, found.held.estimate.interval))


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
    batch, yields = first_batch(found), found.yields
    gain = f"About {about(yields.expected[batch - 1])}"
    luck = f"As many rows picked blindly would hold about {about(yields.by_chance * batch)}."
    if not found.informative:
        gain, luck = "No better than luck", "The model cannot be shown to find positives."
    elif found.too_rosy:
        gain, luck = "Hard to say", f"At best {gain.lower()}, and perhaps far fewer. {luck}"
    elif shaky:
        gain, luck = "Hard to say", f"Perhaps {gain.lower()}, but that rests on the count."
    elif found.source != "given":
        luck = f"If the count is right. {luck}"
    doubt = not found.informative or found.too_rosy or shaky
    return tag(
        "div",
        _card("count", "How many are hidden?", f"About {about(found.n_hidden)}", note, shaky),
        _card("ranking", f"How many are in the top {batch}?", gain, luck, doubt),
        _card("labeling", "Are the known ones typical?", *labeling_verdict(found), found.biased),
        class_="cards",
    )


def how_many(found: Findings) -> Html:
    labels, prior, estimate = found.labels, found.held.prior, found.held.estimate
    whole = "all rows" if labels.censoring else "the unlabeled rows"
    parts = [
        p(
            tag("strong", f"About {about(found.n_hidden)}"),
            f" of the {count(labels.unlabeled)} unlabeled rows are positive, if {percent(prior)} "
            f"of {whole} are. That share is called the prior.",
            labels.censoring
            and f" It means that {percent(labels.label_frequency(prior))} of the positives are "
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
