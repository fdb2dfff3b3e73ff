"""What the pages' recurring labels mean. A page explains only those that it uses."""

import re

from layout import paragraph

# A pattern that finds the term on a page, and its explanation.
TERMS = {
    r"\bpeers?\b": "A **peer** is the library or other code that pufast is compared with.",
    r"\bAdult\b": "**Adult** is the UCI table of census records. Its positives earn over 50K.",
    r"newton-cholesky": """**newton-cholesky** is a solver of scikit-learn's logistic regression.
        Under "Compared with", it means that model fitted to all the true labels.""",
    r", no arguments": """**No arguments** means the defaults, so pufast also estimates the prior,
        which is the share of positives.""",
    r"\| At random": "**At random**: every positive has the same chance of being labeled.",
    r"∝ posterior": """**∝ posterior**: a positive's chance of being labeled is proportional to its
        posterior, the probability that such a row is positive. Obvious positives are favoured.""",
    r"posterior¹⁰": """**∝ posterior¹⁰**: the chance is proportional to the posterior's tenth power,
        which is a much stronger bias.""",
    r"By (one|two) column": """**By one column**, **by two columns**: the chance of being labeled
        depends on the values in that many columns.""",
    r"Hardest first": "**Hardest first**: positives that look like negatives are favoured.",
    r"plain method": """The **best plain method** is whichever of logistic regression, LightGBM and
        plain bagging does best on that table and labeling. Each treats unlabeled rows as
        negative.""",
    r"\| gap \|": """**random**, **gap** and **attributes** are the models of labeling that
        [`AutoPUClassifier`](auto.md) chooses from. In them the chance of being labeled is constant,
        depends on the classifier's score, or depends on a few columns.""",
    r"typicality": """**Typicality** is [the test's](labeling.md) finding that positives are labeled
        more often the more they look like positives.""",
    r"Censoring": """Under **censoring**, the labeled rows are part of one sample. Under
        **case-control**, the labeled positives and the unlabeled rows are separate samples.""",
}


def terms_used(page):
    """The section that explains the terms found in ``page``, or "" if there are none."""
    found = [paragraph(f"- {text}") for term, text in TERMS.items() if re.search(term, page)]
    return "## Terms\n\n" + "\n".join(found) if found else ""
