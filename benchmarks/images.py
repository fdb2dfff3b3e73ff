"""The published experiments on images: cats against dogs, and overfitting on MNIST."""

import sys
from collections import defaultdict

import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neural_network import MLPClassifier

import backbones
import overfitting
from harness import ROOT, Suite, Table, data_folder, verdict
from problems import METHODS, classifier
from pufast import AutoPUClassifier
from pufast.datasets import label_positives
from survey import spread

suite = Suite("Images")
run = suite.run

SHARES, CAT, MARGIN, N_SEEDS = (0.2, 0.3, 0.4), 3, 2.0, 3
# The survey's Table 6: the mean and the standard deviation at each share.
PUBLISHED = {
    "WPU": ((91.00, 0.98), (93.41, 0.39), (93.31, 0.81)),
    "uPU": ((92.22, 0.34), (94.38, 0.26), (95.21, 0.45)),
    "nnPU": ((91.82, 0.21), (93.24, 0.18), (95.32, 0.32)),
    "PUSB": ((94.35, 0.56), (95.42, 0.81), (96.31, 0.72)),
    "SAR-PU": ((92.73, 0.18), (94.28, 0.15), (95.62, 0.42)),
    "PGPU": ((93.42, 0.53), (95.21, 0.46), (95.67, 0.39)),
}
LINEAR, NETWORK = "All true labels, linear", "All true labels, MLP"


def pu_models(prior, X, components):
    """Each model, and the table that it reads."""
    from pufast.torch import NeuralPUClassifier

    options = {"prior": prior, "random_state": 0}
    network = {**options, "n_iter_no_change": 3}
    return {
        **{name: (classifier(name, prior=prior), X) for name in METHODS},
        "AutoPU, 64 components": (AutoPUClassifier(standardize=False, **options), components),
        "Network, nnPU": (NeuralPUClassifier(**network), X),
        "Network, adaptive": (NeuralPUClassifier(method="adaptive", **network), X),
    }


def cross_validate(X, y):
    """The five folds' test accuracies in percent: of each ceiling, and by PU model and share."""
    ceilings, found = defaultdict(list), defaultdict(lambda: defaultdict(list))
    folds = StratifiedKFold(5, shuffle=True, random_state=0).split(X, y)
    for seed, (train, test) in enumerate(folds):
        scaled = (X - X[train].mean(axis=0)) / X[train].std(axis=0)
        components = PCA(64, svd_solver="covariance_eigh").fit(scaled[train]).transform(scaled)
        components /= components[train].std()
        mlp = MLPClassifier(early_stopping=True, n_iter_no_change=3, random_state=seed)
        linear = GridSearchCV(LogisticRegression(max_iter=1000), {"C": [0.001, 0.01]}, cv=2)
        for name, model in ((LINEAR, linear), (NETWORK, mlp)):
            model.fit(scaled[train], y[train])
            ceilings[name].append(100 * model.score(scaled[test], y[test]))
        labeling = {"mechanism": "posterior", "posterior": mlp.predict_proba(scaled[train])[:, 1]}
        for share in SHARES:
            labels = label_positives(y[train], share, random_state=seed, **labeling)
            for name, (model, table) in pu_models(y[train].mean(), X, components).items():
                called = model.fit(table[train], labels).predict(table[test])
                found[name][share].append(100 * np.mean(called == y[test]))
        print(f"  fold {seed + 1} of 5", file=sys.stderr)
    return ceilings, found


def cats_and_dogs(title, model, side):
    data = np.load(data_folder("cifar10_cat_dog") / "cifar10_cat_dog.npz")
    images, classes = (np.concatenate([data[f"{v}_train"], data[f"{v}_test"]]) for v in "xy")
    ceilings, found = cross_validate(backbones.features(model, images, side), (classes == CAT) * 1)
    lines = []
    for name, by_share in found.items():
        published = [f"{mean:.1f} ± {sd:.1f}" for mean, sd in PUBLISHED.get(name, ())] or [""] * 3
        lines.append([name, *(spread(by_share[share]) for share in SHARES), *published])
    lines += [[name, *[spread(values)] * 3, *[""] * 3] for name, values in ceilings.items()]
    ceiling = max(map(np.mean, ceilings.values()))
    gaps = [ceiling - max(np.mean(model[share]) for model in found.values()) for share in SHARES]
    verdicts = [f"{gap:.2f} points below: {verdict(gap <= MARGIN)}" for gap in gaps]
    lines.append([f"Our best within {MARGIN:g} points of all true labels", *verdicts, *[""] * 3])
    header = [f"{source}, {share:.0%}" for source in ("Ours", "Published") for share in SHARES]
    caption = f"Cats against dogs on frozen {title} features, test accuracy in percent:"
    return Table(["Method", *header], lines, caption)


@suite.case
def cats_resnet():
    """Table 6 of the survey of instance-dependent PU learning: CIFAR-10's 12,000 cats and dogs,
    five folds, and 20% to 40% of the training cats labeled in proportion to a supervised MLP's
    posterior. The columns give that share. The true prior is given; figures are the mean and
    standard deviation over the folds. The survey trains a ResNet-18 and tunes each method. Here
    `timm/resnet18.a1_in1k` is frozen, the images are enlarged to 128 pixels, nothing is tuned, and
    the pixels come from a JPEG copy. So the published figures are out of reach, and the fair
    comparison is with the better of two models given all the true labels on the same features. The
    six methods are linear. AutoPU reads the first 64 principal components, and the networks stop
    after 3 epochs without gain, both to save time. The best of the nine is picked by test
    accuracy."""
    yield cats_and_dogs("ResNet-18", "timm/resnet18.a1_in1k", 128)


@suite.case
def cats_dinov2():
    """The same on the class token of `facebook/dinov2-small`, with the images enlarged to 140
    pixels. The published figures are still those of a trained ResNet-18."""
    yield cats_and_dogs("DINOv2", "facebook/dinov2-small", 140)


@suite.case
def mnist_overfitting():
    """Kiryo et al.'s experiment on even against odd digits, made smaller: 1,000 positives and
    10,000 of the 60,000 images as unlabeled rows (case-control), one hidden layer of 100 units
    with batch normalisation, the sigmoid loss, and 50 epochs of Adam without early stopping.
    Figures are the mean and standard deviation over three seeds, and every seed must meet the
    target. nnPU's accuracy moves by about 0.6 points between epochs, so rounding can decide that:
    its worst seed loses 2.1 points on two threads and 1.7 on one. The published accuracy is nnPU's
    in Han, Chen and Xu's poster on active PU learning, which does not give its network or sample
    sizes. The picture is in [PyTorch](torch.md#why-the-correction-step)."""
    data = dict(np.load(data_folder("mnist") / "mnist.npz"))
    runs = {
        method: np.array([overfitting.curves(data, method, seed) for seed in range(N_SEEDS)])
        for method in ("uPU", "nnPU")
    }
    overfitting.draw(runs, ROOT / "docs" / "img" / "overfitting.png")
    lines = []
    for method, seeds in runs.items():
        risk, accuracy = seeds[:, 0, -1], 100 * (1 - seeds[:, 2])
        lost = accuracy.max(axis=1) - accuracy[:, -1]
        if method == "uPU":
            target, met = "risk below 0, loses over 2 points", risk.max() < 0 and lost.min() > 2
        else:
            target, met = "loses under 2 points", lost.max() < 2
        figures = spread(risk, 3), spread(accuracy.max(axis=1)), spread(accuracy[:, -1])
        published = "95.9 ± 0.8" if method == "nnPU" else ""
        lines.append([method, *figures, published, target, verdict(met)])
    header = ["Method", "Last training risk", "Best test accuracy", "Last test accuracy"]
    yield Table([*header, "Published", "Target", "Met"], lines, "Overfitting on MNIST:")


if __name__ == "__main__":
    suite.main()
