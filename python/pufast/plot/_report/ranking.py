"""The section on how good the ranking is."""

from pufast.plot._report.findings import Findings
from pufast.plot._report.html import (
    Html,
    about,
    between,
    caution,
    count,
    p,
    percent,
    section,
    table,
    tag,
)
from pufast.plot._report.pictures import draw_yields, picture
from pufast.plot._scores import score_distributions


def _steps(found: Findings) -> list[int]:
    """Round numbers of rows to check, up to a few times the number hidden."""
    size = len(found.review.order)
    most = min(size, max(50, 3 * found.by_chance * size))
    steps = [first * 10**power for power in range(1, 10) for first in (1, 2, 5)]
    steps = [step for step in steps if step <= most] or [size]
    if len(steps) > 7:
        steps = sorted({step for step in steps if str(step)[0] == "1"} | {*steps[-3:]})
    return steps


def first_batch(found: Findings) -> int:
    enough = found.by_chance * len(found.review.order)
    steps = _steps(found)
    return max((step for step in steps if step <= min(100, enough)), default=steps[0])


def hits_in_words(found: Findings, batch: int, blindly: bool = False) -> str:
    """From the labels alone, only a ceiling is known."""
    hits, count = found.review.hits(batch), found.count
    if count.basis != "bound":
        return f"about {about(found.by_chance * batch if blindly else hits.estimate)}"
    share = count.interval[1] / found.labels.unlabeled
    return f"up to {about(share * batch if blindly else hits.interval[1])}"


def _outlook(found: Findings) -> Html:
    batch = first_batch(found)
    gain = hits_in_words(found, batch)
    if not found.informative:
        return caution(
            tag("strong", "The ranking is no better than luck. "),
            "Known positives do not score clearly higher than other rows. Label more positives, "
            "or add columns that tell more, before you act on the list.",
        )
    if found.too_rosy:
        return caution(
            tag("strong", f"The top {batch} hold at best {gain} positives. "),
            "The figures below are probably too good, perhaps by far. They need the prior to be "
            "right and the hidden positives to look like the known ones, and the data casts doubt "
            "on that. Check a first batch, and go by what you find there.",
        )
    if found.doubt and found.unchecked:
        return caution(
            tag("strong", f"The top {batch} may hold {gain} positives. "),
            "That and the figures below rest on the count above, so they may be far off too. "
            "Check a first batch, and go by what you find there.",
        )
    return p(
        tag("strong", f"Check the top {batch} and expect {gain} positives. "),
        found.unchecked
        and "Of a positive and a negative picked at random, the model scores the positive higher "
        f"{percent(min(found.auc, 0.99))} of the time (the AUC), if the prior is right. Guessing "
        "gets 50%.",
        found.unchecked
        and found.biased
        and " Both figures rest on the model's account of who gets labeled.",
    )


def _line(found: Findings, step: int) -> tuple[str, ...]:
    """Of the table, for checking the top ``step`` rows."""
    if found.count.basis == "bound":
        return count(step), hits_in_words(found, step), hits_in_words(found, step, blindly=True)
    hits = found.review.hits(step)
    unknown = found.unchecked and hits.interval[0] >= step * (1 - 1e-9)
    likely = "unknown" if unknown else between(*hits.interval)
    return count(step), about(hits.estimate), likely, about(found.by_chance * step)


def ranking(found: Findings) -> Html:
    review, held, steps = found.review, found.held, _steps(found)
    heads = "Check the top", "Expect to find", "Likely range", "Picked blindly"
    most = min(len(review.order), 2 * steps[-1])
    pictures = (
        picture(
            lambda ax: draw_yields(ax, review, found.by_chance, most),
            "Hidden positives found against rows checked. The table above has the same figures.",
            "Where the line flattens, checking more rows finds little.",
        ),
        picture(
            lambda ax: score_distributions(
                held.labeled,
                held.score,
                sample_weight=found.labels.weight,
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
            (*heads[:2], heads[3]) if found.count.basis == "bound" else heads,
            [_line(found, step) for step in steps],
            "numbers",
        ),
        tag(
            "p",
            "Every row was scored by a model that had not seen it. The figures come from where the "
            "known positives then fell in the list, and from ",
            "the count above." if found.unchecked else "what the checks showed.",
            class_="small",
        ),
        tag("div", *pictures, class_="figures"),
    )
