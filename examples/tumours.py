"""Writes a real table of breast tumours, in which only some of the malignant ones are marked.

python examples/tumours.py tumours.csv
pufast rank tumours.csv --label confirmed --id sample --out ranked.csv

The measurements are the Wisconsin diagnostic data of Wolberg, Street and Mangasarian (1995), which
come with scikit-learn. The true diagnoses go to diagnoses.csv, in the same folder.
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.datasets import load_breast_cancer

from pufast.datasets import label_positives

if __name__ == "__main__":
    path = Path(sys.argv[1] if len(sys.argv) > 1 else "tumours.csv")
    table, benign = load_breast_cancer(return_X_y=True, as_frame=True)
    table.insert(0, "sample", [f"S{row + 1:03}" for row in table.index])
    known = label_positives(1 - benign, 0.3, random_state=0)
    table.assign(confirmed=np.where(known, "yes", "")).to_csv(path, index=False)
    diagnoses = table[["sample"]].assign(malignant=np.where(benign, "no", "yes"))
    diagnoses.to_csv(path.with_name("diagnoses.csv"), index=False)
