"""The summary, and the section on how many positives are hidden."""

from pufast._review.count import BIASED, TYPICAL
from pufast.plot._report.findings import Findings
from pufast.plot._report.html import Html, about, between, caution, count, p, percent, section, tag
from pufast.plot._report.labeling import labeling_verdict
from pufast.plot._report.ranking import first_batch, hits_in_words

# What only the report's own tests can find. The count brings its other caveats with it.
_DOUBTS = {
    "no signal": "The known positives look just like the other rows, so the table cannot tell "
    "whether few of those are positive or nearly all.",
    "bias": BIASED,
    "too high": "Among the rows that score highest, more are labeled than it allows. Either it is "
    "too high, or the known positives are not typical.",
}


def _card(target: str, question: str, answer: str, note: str, doubt: bool) -> Html:
    parts = tag("a", question, href=f"#{target}"), tag("strong", answer), p(note)
    return tag("div", *parts, class_="card doubt" if doubt else "card")


def _headline(found: Findings) -> str:
    if found.count.basis == "bound":
        return f"At most {found.count.interval[1]:,.0f}"
    return f"About {found.count.n_hidden:,.0f}"


def summary(found: Findings) -> Html:
    shaky, basis, interval = (
        found.doubt is not None,
        found.count.basis,
        between(*found.count.interval),
    )
    note = {
        "bound": f"{TYPICAL.capitalize()}.",
        "prior": "This follows from the share that was given. It is not a finding.",
        "checks": f"Likely {interval}, {TYPICAL}.",
        "audit": f"Likely {interval}, by the audit.",
    }[basis]
    if shaky:
        note = "Do not rely on this count: the data does not pin it down."
    batch = first_batch(found)
    gain = hits_in_words(found, batch).capitalize()
    luck = f"As many rows picked blindly would hold {hits_in_words(found, batch, blindly=True)}."
    if not found.informative:
        gain, luck = "No better than luck", "The model cannot be shown to find positives."
    elif found.too_rosy:
        gain, luck = "Hard to say", f"At best {gain.lower()}, and perhaps far fewer. {luck}"
    elif shaky and found.unchecked:
        gain, luck = "Hard to say", f"Perhaps {gain.lower()}, but that rests on the count."
    doubt = not found.informative or found.too_rosy or (shaky and found.unchecked)
    question = "How many are hidden?" if found.unchecked else "How many are still hidden?"
    cards = tag(
        "div",
        _card("count", question, _headline(found), note, shaky),
        _card("ranking", f"How many are in the top {batch}?", gain, luck, doubt),
        _card("labeling", "Are the known ones typical?", *labeling_verdict(found), found.biased),
        class_="cards",
    )
    return Html(cards + p(tag("strong", "Next step. "), found.count.next_step))


def _grounds(found: Findings, confidence: float, target: float | None) -> Html:
    """What the count rests on."""
    labels, prior, (low, high) = found.labels, found.held.prior, found.count.interval
    whole = "all rows" if labels.censoring else "the unlabeled rows"
    if found.count.basis == "audit":
        recall = found.review.recall(confidence)
        assert recall is not None
        verdict = "is" if recall >= (target or 0) else "is not shown to be"
        return p(
            "The audit is a random sample, so this assumes nothing about the model or about how "
            f"the labels were chosen. With 95% confidence the count is {between(low, high)}. With "
            f"{100 * confidence:g}% confidence, at least {int(1000 * recall) / 10:g}% of the "
            "positives are known by now.",
            target is not None and f" The target of {100 * target:g}% {verdict} reached.",
        )
    if found.count.basis == "checks":
        return p(
            "The hits among the checked rows, beside the known positives that score as high, show "
            f"how many hidden positives each known one stands for. The count is likely to be "
            f"{between(low, high)}."
        )
    frequency = labels.censoring and (
        f" It means that {percent(labels.label_frequency(prior))} of the positives were labeled."
    )
    if found.count.basis == "prior":
        return p(
            f"The model was told that {percent(prior)} of {whole} are positive. That share is "
            "called the prior.",
            frequency,
        )
    assert found.held.estimate is not None
    how = found.held.estimate.assumption
    if found.source == "fitted":
        how = "The model's account of how the labels were chosen is right."
    return p(
        f"To put figures on the rows, the model takes {percent(prior)} of {whole} to be positive, "
        f"which would make {about(found.count.n_hidden)} hidden. That share is called the prior.",
        frequency,
        f" It rests on an assumption. {how}",
    )


def how_many(found: Findings, confidence: float, target_recall: float | None) -> Html:
    review, caveats = found.review, found.count.caveats
    left = count(found.labels.weighted(review.is_open * 1.0).sum())
    own = _DOUBTS.get(found.doubt or "")
    caveats += (own,) if own and own not in caveats else ()
    return section(
        "count",
        "How many positives are hidden?",
        not found.unchecked
        and p(f"So far {review.n_found:,} were found, in {len(review.checked):,} checked rows."),
        p(
            tag("strong", _headline(found)),
            f" of the {left} {'unlabeled' if found.unchecked else 'other'} rows are positive",
            f", {TYPICAL}." if found.count.basis in ("bound", "checks") else ".",
        ),
        _grounds(found, confidence, target_recall),
        caveats
        and caution(
            found.doubt and tag("strong", "Do not rely on this count. "), " ".join(caveats)
        ),
    )
