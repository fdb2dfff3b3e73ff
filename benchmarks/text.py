"""Ranking free text with no arguments, beside TF-IDF with logistic regression or LightGBM."""

import re
from functools import cache, partial

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from harness import CORES, Row, Suite, Table, data_folder, measure, verdict, within
from plain import boosted, numbers
from pufast.datasets import label_positives
from ranking import OURS, ranked
from ranking_speed import by_threads
from tables import DRAWS, SHARES, five_folds

suite = Suite("Free text")
run = suite.run

PROSE = {"sms_spam": "message", "bird_strikes": "remarks"}
LOGISTIC, BOOSTED = "TF-IDF, logistic regression", "TF-IDF, LightGBM"


@cache
def documents(name):
    """The frame as it is read from its file, and the true classes."""
    if name == "sms_spam":
        text = (data_folder(name) / "SMSSpamCollection").read_text(encoding="utf-8")
        classes, messages = zip(*re.findall(r"(.*?)\t(.*)", text), strict=True)
        return pd.DataFrame({"message": messages}), (np.array(classes) == "spam").astype(int)
    X = pd.read_csv(data_folder("text") / f"{name}.csv.gz", parse_dates=["date"])
    return X, X.pop("target").to_numpy()


def vectorised(X, prose):
    """TF-IDF with its defaults, beside the other columns one-hot and standardised."""
    parts, others = [TfidfVectorizer().fit_transform(X[prose].fillna(""))], X.drop(columns=prose)
    if others.shape[1]:
        dates = dict.fromkeys(others.select_dtypes("datetime"), "int64")
        parts.append(scipy.sparse.csr_matrix(numbers(others.astype(dates))))
    return scipy.sparse.hstack(parts, "csr")


def logistic(X, prose, labels):
    model = LogisticRegression(max_iter=1000)
    return five_folds(model, vectorised(X, prose), labels, "decision_function")


def lightgbm(X, prose, labels, threads=CORES):
    return boosted(vectorised(X, prose), labels, threads)


def precision(truth, labels, scores):
    return 100 * average_precision_score(truth[labels == 0], scores[labels == 0])


@suite.case
def hidden_positives():
    """Average precision among the unlabeled rows, as the mean of three draws of random labels.
    `sms_spam` is one column of messages, and `bird_strikes` has remarks beside 15 other columns.
    The peers are told which column is prose, have their defaults, and are scored by five folds.
    Both sets were looked at during development."""
    lines = []
    for name, prose in PROSE.items():
        X, truth = documents(name)
        for share in SHARES:
            found = []
            for draw in DRAWS:
                labels = label_positives(truth, share, random_state=draw)
                peers = (peer(X, prose, labels) for peer in (logistic, lightgbm))
                found.append([precision(truth, labels, s) for s in (ranked(X, labels)[1], *peers)])
            ours, *theirs = means = np.mean(found, axis=0)
            met = verdict(ours >= max(theirs) - 1)
            lines.append([f"`{name}`", f"{share:.0%}", *(f"{x:.1f}" for x in means), met])
    header = ["Table", "Labeled", OURS, LOGISTIC, BOOSTED, "At most 1 point below the better peer"]
    yield Table(header, lines, "Average precision:")


@suite.case
def whole_ranking():
    """From the raw frame to the order, with 30% labeled. Both times include the vectorising."""
    for name, prose in PROSE.items():
        X, truth = documents(name)
        labels = label_positives(truth, 0.3, random_state=0)
        ours = measure(lambda X=X, labels=labels: ranked(X, labels)[1])
        peer = by_threads(BOOSTED, partial(lightgbm, X, prose, labels))
        mine, its = (precision(truth, labels, timing.result) for timing in (ours, peer))
        answers = f"precision {mine:.1f}", f"precision {its:.1f}"
        work, sound = f"{OURS}, `{name}`", mine >= its - 1
        yield Row(work, ours.seconds, peer.label, peer.seconds, within(2), *answers, sound=sound)


def corpus(size):
    """Documents of 40 words from 50,000 by Zipf's law. A tenth favour some words."""
    rng = np.random.default_rng(0)
    truth, common = rng.random(size) < 0.1, 1 / np.arange(10, 50_010)
    topic = common * np.where(rng.random(len(common)) < 0.05, 4, 1)
    words = np.empty((size, 40), int)
    for rows, chances in (truth, topic), (~truth, common):
        words[rows] = rng.choice(len(common), (rows.sum(), 40), p=chances / chances.sum())
    names = np.array([f"w{at}" for at in range(len(common))], object)
    X = pd.DataFrame({"text": [*map(" ".join, names[words])]})
    return X, label_positives(truth.astype(int), 0.3, random_state=0)


@suite.case
def growth():
    """Generated documents of 40 words, with 3% of the rows labeled at either size."""
    few, many = (measure(partial(ranked, *corpus(size)), budget=0) for size in (10**4, 10**5))
    yield Row(
        f"{OURS}, 100,000 documents", many.seconds, "10,000 documents", few.seconds, within(10)
    )


if __name__ == "__main__":
    suite.main()
