"""How right the count is from labels alone, after checks and after an audit."""

import warnings
from dataclasses import replace
from functools import partial

import joblib
import numpy as np
import pandas as pd
from scipy.stats import gmean

import pufast
from harness import CORES, Row, Suite, Table, limit_threads, measure, verdict, within
from pufast._review.count import BIASED
from pufast._review.review import review_of
from tables import LABELINGS, TABLES, cases

suite = Suite("Counting and checking")
run = suite.run

DRAWS, BATCH, ROUNDS, AUDIT, AUDITS = (20, 21, 22), 100, 5, 300, 30
RANDOM = LABELINGS[0]


def after(review, truth, rows, audit=None):
    """What `pufast.rank` gives with these rows checked too. Its fit does not depend on them."""
    answers = review.answers.copy()
    answers[rows] = truth[rows]
    return replace(review, answers=answers, audit=audit)


def inside(interval, value):
    return interval[0] - 1e-9 <= value <= interval[1] + 1e-9


def of_checks(first, truth):
    hidden, review = truth[first.order].sum(), after(first, truth, first.order[:BATCH])
    count, left = review.count, truth[review.order].sum()
    off = np.exp(abs(np.log((count.n_hidden + review.n_found) / hidden)))
    record = {
        "bound holds": inside(first.count.interval, hidden),
        "top": first.count.interval[1] / hidden,
        "off": off,
        "within 1.5": off <= 1.5,
        "within 2.5": off <= 2.5,
        "left within 1.5": abs(np.log(count.n_hidden / max(left, 1))) <= np.log(1.5),
        "count holds": inside(count.interval, left),
        "batch holds": inside(review.hits(BATCH).interval, truth[review.order[:BATCH]].sum()),
    }
    for _ in range(ROUNDS - 1):
        review = after(review, truth, review.order[:BATCH])
    plain = truth[first.order[: ROUNDS * BATCH]].sum()
    return record | {"gain": review.n_found / plain, "doubted": BIASED in review.count.caveats}


def of_one_audit(first, truth, rng):
    audit, hidden = first.draw_audit(AUDIT, rng), truth[first.order].sum()
    count, sound = audit.count(truth[audit.rows]), True
    for done in range(0, 20 * BATCH, 2 * BATCH):
        review = after(first, truth, np.append(audit.rows, first.order[:done]), audit)
        stated = review.recall(0.95)  # None if the checks have refuted the audit
        sound &= stated is not None and stated <= review.n_known / truth.sum() + 1e-9
    blind = rng.hypergeometric(hidden, len(first.order) - hidden, AUDIT, 50) / AUDIT
    return {
        "audit holds": inside(count.interval, hidden),
        "error": abs(count.n_hidden / hidden - 1),
        "blind": np.abs(blind * len(first.order) / hidden - 1).mean(),
        "recall holds": sound,
    }


def one_case(case):
    with limit_threads(1), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = pufast.AutoPUClassifier(model="ensemble", random_state=0)
        first = review_of(model, case.X, case.labels, None, None, None, None)
        rng = np.random.default_rng(case.draw)
        audits = pd.DataFrame([of_one_audit(first, case.truth, rng) for _ in range(AUDITS)])
        return vars(case) | of_checks(first, case.truth) | audits.mean().to_dict()


def lines_of(results):
    """Each measure's name, its figure for each labeling, its form, its target and its test."""
    by = results.groupby("labeling", sort=False)
    mean, share, ratio = by.mean(numeric_only=True), "{:.0%}", "{:.2f}"
    worst_audit = results.groupby(["labeling", "table"])["audit holds"].mean().groupby("labeling")

    def at_random(least):
        return f"at least {least:.0%} at random", lambda figures: figures[RANDOM] >= least

    yield (
        "**Labels alone.** The upper bound on the hidden count is right",
        mean["bound holds"],
        share,
        *at_random(0.9),
    )
    target = "at most 2 at random", lambda figures: figures[RANDOM] <= 2
    yield "Upper bound divided by the true count, median", by.top.median(), ratio, *target
    name = "**Top 100 checked.** The estimated total is within a factor of 1.5"
    yield name, mean["within 1.5"], share, *at_random(0.85)
    yield (
        "The estimated total is within a factor of 2.5",
        mean["within 2.5"],
        share,
        *at_random(0.95),
    )
    yield "Worst factor of error", by.off.max(), ratio, "", None
    yield (
        "The count still hidden is within a factor of 1.5",
        mean["left within 1.5"],
        share,
        "",
        None,
    )
    yield "The interval contains the count still hidden", mean["count holds"], share, "", None
    yield (
        "The next batch's hits are in the predicted range",
        mean["batch holds"],
        share,
        *at_random(0.9),
    )
    target = "at least 1, and more if biased", lambda f: f[RANDOM] >= 1 and (f[1:] > 1).all()
    yield (
        "**Five rounds of 100.** Hits, divided by those without reranking",
        mean.gain,
        "{:.3f}",
        *target,
    )
    yield "The same ratio in the worst case", by.gain.min(), "{:.3f}", "", None
    yield "A labeling bias is reported by then", mean.doubted, share, "", None
    target = "at least 94%", lambda figures: (figures >= 0.94).all()
    yield (
        "**Audit of 300.** The interval contains the true count",
        mean["audit holds"],
        share,
        *target,
    )
    yield "The same, on the worst table", worst_audit.min(), share, "", None
    yield "Mean error", mean.error, share, "", None
    target = "at most 0.7", lambda figures: (figures <= 0.7).all()
    yield "That error divided by a uniform sample's", mean.error / mean.blind, ratio, *target
    target = "at least 95%", lambda figures: (figures >= 0.95).all()
    yield "The stated recall is reached after every round", mean["recall holds"], share, *target


@suite.case
def counts():
    """The twelve tables, with 30% of the positives labeled, no prior, and three draws. Development
    used the same tables, but other draws. A percentage is the share of cases in which the line is
    true, except for the mean error. The estimated total is the positives found plus those estimated
    to be still hidden. Each case gets 30 audits, drawn from the first list. The recall is stated at
    95%, and asked for ten times as the top 1,800 rows are checked. An audit that those checks
    refute counts as a failure."""
    jobs = map(joblib.delayed(one_case), cases(TABLES, shares=[0.3], draws=DRAWS))
    lines = [
        [
            name,
            *map(form.format, figures[list(LABELINGS)]),
            target,
            verdict(met(figures)) if met else "",
        ]
        for name, figures, form, target, met in lines_of(pd.DataFrame(joblib.Parallel(CORES)(jobs)))
    ]
    yield Table(["Measure", *LABELINGS, "Target", "Met"], lines, "Estimates of the hidden count:")


@suite.case
def time_of_a_round():
    """Geometric means over the twelve tables, with 30% labeled at random. `rank` keeps no state,
    so a round fits the ensemble again and then learns from 500 checked rows."""
    seconds = []
    for case in cases(TABLES, shares=[0.3], labelings=[RANDOM], draws=[0]):
        rank = partial(pufast.rank, case.X, case.labels, random_state=0)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            first = measure(rank, budget=0.7)
            checked = {row: case.truth[row] for row in first.result.order[:500]}
            later = measure(partial(rank, checked=checked), budget=0.7)
        reasons = measure(partial(first.result.reasons, first.result.order[:1000]), budget=0.2)
        seconds.append([timing.seconds for timing in (first, later, reasons)])
    first, *others = np.array(seconds).T
    for work, ours in zip(
        ("Ranking again after checks", "Reasons for 1,000 rows"), others, strict=True
    ):
        worst = f"{(ours / first).max():.2f}× on the worst table"
        yield Row(work, gmean(ours), "the first ranking", gmean(first), within(1), worst)


if __name__ == "__main__":
    suite.main()
