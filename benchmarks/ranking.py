"""How well `pufast.rank` puts the hidden positives first, beside what a user would try instead."""

import warnings
from functools import cache
from io import BytesIO

import joblib
import numpy as np
import pandas as pd
from sklearn.datasets import load_svmlight_file
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import pufast
from harness import CORES, Suite, Table, data_folder, limit_threads, verdict
from libraries import LIBRARIES, library_precision
from plain import PLAIN, plain_precision
from pufast._review.out_of_fold import fit_and_hold_out
from tables import (
    CHECKED_ON,
    CHOSEN_ON,
    EARLIER,
    LABELINGS,
    SHARES,
    TABLES,
    cases,
    five_folds,
    table,
)

suite = Suite("Finding the hidden positives")
run = suite.run

OURS, BEST, CEILING = "`pufast.rank`", "Best of those three, case by case", "All the true labels"
COLUMN = LABELINGS[2]


def ranked(X, labels, **options):
    """The ranking, and a score for each row that gives its order."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = pufast.rank(X, labels, random_state=0, **options)
    scores = np.zeros(len(labels))
    scores[found.order] = -np.arange(len(found.order))
    return found, scores


@cache
def supervised(name):
    """The ensemble's held-out scores when it is told every row's class."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = pufast.WPUClassifier(model="ensemble", label_frequency=0.999, random_state=0)
        return fit_and_hold_out(model, *table(name), None, None).score


def one_case(case):
    with limit_threads(1):
        found, scores = ranked(case.X, case.labels)
        record = vars(case) | {OURS: case.precision(scores), "mechanism": found.model.mechanism_}
        record |= {method: plain_precision(method, case) for method in PLAIN}
        record[BEST] = max(record[method] for method in PLAIN)
        record |= {method: library_precision(method, case) for method in LIBRARIES}
        return record | {CEILING: case.precision(supervised(case.table))}


def by_method(results, caption):
    methods = [OURS, *PLAIN, BEST, *LIBRARIES, CEILING]
    means = results.groupby("labeling")[methods].mean().loc[list(LABELINGS)]
    lines = [[m, *(f"{x:.1f}" for x in [*means[m], means[m].mean()])] for m in methods]
    return Table(["Method", *LABELINGS, "Mean"], lines, caption)


def leads(results):
    """For each table and labeling, our points above the best plain method."""
    lead = results.assign(lead=results[OURS] - results[BEST])
    return lead.pivot_table("lead", "table", "labeling")[list(LABELINGS)]


def by_table(results):
    groups = {"tuning tables": CHOSEN_ON, "check tables": CHECKED_ON, "development sets": EARLIER}
    each = [leads(results[results.share == share]) for share in SHARES]
    lines = []
    for group, names in groups.items():
        for title, some in [*((f"`{n}`", [n]) for n in names), (f"**Mean, {group}**", list(names))]:
            means = (lead.loc[some].mean() for lead in each)
            lines.append([title, *(f"{a:+.1f} / {b:+.1f}" for a, b in zip(*means, strict=True))])
    caption = "Points above the best plain method, with 30% / 10% of the positives labeled:"
    return Table(["Table", *LABELINGS], lines, caption)


def targets(results):
    main = results[results.table.isin(TABLES)]
    many, few = (leads(main[main.share == share]).stack() for share in SHARES)
    reported = (results[results.labeling == LABELINGS[0]].mechanism != "random").to_numpy()
    column, worst = many.xs(COLUMN, level="labeling").mean(), "`{}`, {}"
    lines = [
        ["Mean lead, 30% labeled", f"{many.mean():+.2f}", "at least 3", verdict(many.mean() >= 3)],
        [
            "Mean lead, 30% labeled by one column",
            f"{column:+.2f}",
            "at least 4",
            verdict(column >= 4),
        ],
        [
            f"Worst, 30% labeled: {worst.format(*many.idxmin()).lower()}",
            f"{many.min():+.1f}",
            "at least -3",
            verdict(many.min() >= -3),
        ],
        ["Mean lead, 10% labeled", f"{few.mean():+.2f}", "above 0", verdict(few.mean() > 0)],
        [f"Worst, 10% labeled: {worst.format(*few.idxmin()).lower()}", f"{few.min():+.1f}", "", ""],
        [
            "A bias is reported under random labeling, on all tables",
            f"{reported.sum()} of {len(reported)} fits",
            "at most 5%",
            verdict(reported.mean() <= 0.05),
        ],
    ]
    caption = "Lead over the best plain method, in points of average precision:"
    return Table(["Measure", "Result", "Target", "Met"], lines, caption)


def all_cases():
    jobs = map(joblib.delayed(one_case), cases(TABLES + EARLIER))
    return pd.DataFrame(joblib.Parallel(CORES)(jobs))


@suite.case
def hidden_positives():
    """Average precision among the unlabeled rows, as the mean of three draws, with no prior given.
    The first table is about the twelve real tables, which are used whole. The ensemble's constants
    were chosen on six of them (the tuning tables) and then checked on the other six. One constant,
    the least weight of the ensemble's linear model, was added after that check, and its value was
    chosen on the tuning tables. The seven development sets were in use throughout, and are cut to
    10,000 rows. The posterior comes from a boosted supervised model, and the column that governs
    labeling is drawn at random each time. Logistic regression and LightGBM have their defaults and
    are scored by five folds. Plain bagging is 200 trees on balanced samples, scored out of bag, and
    so is pulearn's. pu-toolbox scores the rows that it was fitted on, and its uPU gets the true
    prior. "All the true labels" is our ensemble's held-out score when no label is hidden."""
    results = all_cases()
    yield targets(results)
    for names, title in ((TABLES, "twelve tables"), (EARLIER, "seven development sets")):
        for share in SHARES:
            some = results[results.table.isin(names) & (results.share == share)]
            yield by_method(some, f"Average precision on the {title}, with {share:.0%} labeled:")
    yield by_table(results)


@suite.case
def swissprot():
    """Word counts of 7,359 protein records, whose labels are positive-unlabeled by nature (Elkan
    and Noto 2008). The AUC is among the unlabeled rows, against the 348 positives that Das, Saier
    and Elkan later found there. Logistic regression is scored by five folds. This set was looked
    at during development."""
    records = pd.read_csv(data_folder("text") / "swissprot.csv.gz")
    X = load_svmlight_file(BytesIO("\n".join("0 " + records.counts.fillna("")).encode()))[0]
    labels, hidden = records.labeled.to_numpy(), records.labeled.to_numpy() == 0
    weighted = TfidfTransformer().fit_transform(X)
    scores = {
        OURS: ranked(X, labels)[1],
        "Logistic regression on TF-IDF": five_folds(LogisticRegression(), weighted, labels),
    }
    areas = {name: roc_auc_score(records.target[hidden], s[hidden]) for name, s in scores.items()}
    lines = [[name, f"{area:.4f}", "", ""] for name, area in areas.items()]
    lines[0][2:] = "at least 0.979", verdict(areas[OURS] >= 0.979)
    yield Table(["Method", "AUC", "Target", "Met"], lines, "SwissProt:")


if __name__ == "__main__":
    suite.main()
