"""Train the six PU methods on the Adult census data, with 30% of the positives labeled."""

import argparse
import os
import socket
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.datasets import fetch_openml
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, roc_auc_score
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Bunch
from threadpoolctl import threadpool_limits

import pufast
from pufast.datasets import label_positives, load_adult, make_two_gaussians

N_TRAIN, N_TEST, N_TEST_POSITIVES = 32_561, 16_281, 3_846
LABELED_SHARE = 0.3
TIMEOUT_SECONDS = 10
USUAL_FOLDER = (
    Path(os.environ.get("PUFAST_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))
    / "adult"
)


def fetch_adult():
    """Adult from OpenML, whose copy is the test rows followed by the training rows."""
    before = socket.getdefaulttimeout()
    socket.setdefaulttimeout(TIMEOUT_SECONDS)
    try:
        data = fetch_openml(data_id=1590, as_frame=False, parser="liac-arff", n_retries=1)
    finally:
        socket.setdefaulttimeout(before)
    labels = np.asarray(data.target, str)
    if len(labels) != N_TEST + N_TRAIN or (labels[:N_TEST] == ">50K").sum() != N_TEST_POSITIVES:
        raise ValueError("its rows are not those of Adult's own split")
    fields = []
    for name, column in zip(data.feature_names, data.data.T, strict=True):
        codes = np.nan_to_num(column, nan=-1).astype(int)
        categories = data.categories.get(name)
        fields.append(np.array([*categories, "?"])[codes] if categories else codes.astype(str))
    rows = np.column_stack([*fields, labels])
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "adult.test"), rows[:N_TEST], fmt="%s", delimiter=",")
        np.savetxt(Path(folder, "adult.data"), rows[N_TEST:], fmt="%s", delimiter=",")
        return load_adult(folder)


def find_data(folder, offline):
    """The data and the words for where it came from. A folder that is named must be readable."""
    if folder is None and USUAL_FOLDER.is_dir():
        folder = USUAL_FOLDER
    if folder is not None:
        return load_adult(folder), f"Adult, from {folder}"
    print(f"Adult is not in {USUAL_FOLDER}.")
    if not offline:
        print("Fetching it from OpenML.", flush=True)
        try:
            return fetch_adult(), "Adult, from OpenML"
        except Exception as error:  # the network, gzip, JSON and ARFF layers each have their own
            print(f"OpenML did not supply it: {error}")
    print("To use Adult, name the folder that holds adult.data and adult.test.\n")
    X, y = make_two_gaussians(N_TRAIN + N_TEST, n_features=108, prior=0.24, random_state=0)
    data = Bunch(X_train=X[:N_TRAIN], y_train=y[:N_TRAIN], X_test=X[N_TRAIN:], y_test=y[N_TRAIN:])
    return data, "Generated data of the same size, not Adult"


def report(name, model, X, labels, X_test, y_test):
    times = []
    for threads in (None, 1, None):  # on few cores scikit-learn is often faster with one thread
        with threadpool_limits(threads):
            start = time.perf_counter()
            model.fit(X, labels)
            times.append(time.perf_counter() - start)
    accuracy = accuracy_score(y_test, model.predict(X_test))
    auc = roc_auc_score(y_test, model.decision_function(X_test))
    print(f"{name:<24}{accuracy:>9.2%}{auc:>8.3f}{1000 * min(times):>9.1f} ms", flush=True)


def compare_methods(data):
    X, y, X_test, y_test = data.X_train, data.y_train, data.X_test, data.y_test
    labels = label_positives(y, LABELED_SHARE, random_state=0)
    prior = y.mean()
    print(
        f"{len(X):,} training rows, {len(X_test):,} test rows, {X.shape[1]} columns.\n"
        f"{labels.sum():,} of the {y.sum():,} training positives are labeled, at random. "
        f"The prior, {prior:.3f}, is given.\n\n"
        f"{'Method':<24}{'Accuracy':>9}{'AUC':>8}{'Fit time':>12}"
    )
    for name, method in {
        "WPU": pufast.WPUClassifier,
        "uPU": pufast.UPUClassifier,
        "nnPU": pufast.NNPUClassifier,
        "PUSB": pufast.PUSBClassifier,
        "SAR-PU": pufast.SARPUClassifier,
        "PGPU": pufast.PGPUClassifier,
    }.items():
        report(name, method(prior=prior, random_state=0), X, labels, X_test, y_test)

    # pufast scales the numeric columns itself; scikit-learn gets them ready, outside its time.
    numeric = ~np.isin(X, (0, 1)).all(axis=0)
    scaler = ColumnTransformer([("numeric", StandardScaler(), numeric)], remainder="passthrough")
    X, X_test = scaler.fit_transform(X), scaler.transform(X_test)
    supervised = LogisticRegression(solver="newton-cholesky")
    print()
    report("Unlabeled as negative", supervised, X, labels, X_test, y_test)
    report("All true labels", supervised, X, y, X_test, y_test)
    print(
        "\nThe last two are scikit-learn's logistic regression.\n"
        "Each time is the best of three fits, one of them on a single thread.\n"
    )


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", help="holds adult.data and adult.test")
    parser.add_argument("--offline", action="store_true", help="never try OpenML")
    options = parser.parse_args(arguments)
    try:
        data, source = find_data(options.folder, options.offline)
        print(f"{source}.")
        compare_methods(data)
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")
    pufast.show_config()


if __name__ == "__main__":
    main()
