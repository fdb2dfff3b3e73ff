"""A scikit-learn classifier that trains a network by any of the PU methods."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import logit
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from torch import nn

from pufast._backend import HOST
from pufast._classifiers.degenerate import only_class, warn_of_one_class
from pufast._classifiers.risk import PROPER_LOSSES, effective_rows
from pufast._data.folds import check_splitter
from pufast._data.params import (
    check_auto,
    check_choice,
    check_count,
    check_flag,
    check_number,
    check_rng,
)
from pufast._data.pu_labels import SCENARIOS
from pufast._data.ranking import cut_at_share, lead_over_luck
from pufast._fit.typing import Folds, Seed
from pufast._prior import Prior, PriorChoice, warn_of_assumed_randomness
from pufast._utils.rollback import restored_on_failure
from pufast._utils.typing import Array, Floats, Given
from pufast._utils.warn import warn
from pufast.torch._batch import check_loss
from pufast.torch._fitting import Checkpoint, Fitting
from pufast.torch._inputs import (
    Inputs,
    Scaling,
    as_attributes,
    as_negative_mask,
    inverse_propensity,
    read_labels,
)
from pufast.torch._methods import LikelihoodObjective, RankingObjective, RiskObjective, WPUObjective
from pufast.torch._network import choose_device, seeded, shift_to_mean, threads
from pufast.torch._predicting import Predicting
from pufast.torch._risks import NNPULoss, UPULoss
from pufast.torch._training import Data, Objective, TrainingOptions, train

METHODS = ("wpu", "upu", "nnpu", "pusb", "sarpu", "pgpu", "adaptive")
_FOR_BIASED_LABELS = METHODS[3:]
# The arguments that only some methods use.
_USED_BY = {"loss": ("upu", "nnpu"), "beta": ("nnpu", "pusb"), "discount": ("nnpu", "pusb")}


@dataclass(kw_only=True, eq=False, repr=False)
class NeuralPUClassifier(Predicting):
    """Train a PyTorch network on positive and unlabeled rows, by Adam with early stopping.

    Parameters
    ----------
    network : torch.nn.Module, or a function that returns one, optional
        Maps a batch of rows of X to one raw score each. A copy is trained, from the weights that
        it has; frozen parameters stay frozen. The default has one hidden layer of 128 units.
    method : {"nnpu", "upu", "wpu", "pusb", "sarpu", "pgpu", "adaptive"}, default="nnpu"
        "wpu" and "pgpu" first train a network on each split of ``cv``, as an estimated prior does.
    prior, label_frequency, scenario, pos_label, n_jobs, random_state, verbose
        As for every PU classifier.
    loss : {"logistic", "squared", "double-hinge", "sigmoid", "ramp"}, default="logistic"
        For "upu" and "nnpu". The last two start from a first fit with the logistic loss.
    beta, discount : float, default=0 and 1
        The correction step of "nnpu" and "pusb", as in `NNPULoss`.
    alpha : float or "auto", default="auto"
        The penalty is alpha * ‖w‖² / 2, without biases. "auto" follows the labeled rows' number.
    standardize : bool or "auto", default="auto"
        Standardise the input. "auto" does so only for the default network.
    batch_size : int, default=256
    learning_rate : float, default=0.001
    max_iter : int, default=100
        The most epochs. An epoch is a pass over the unlabeled rows, and at least 20 batches.
    early_stopping : bool, default=True
        Hold out one split of ``cv``, and keep the epoch with the best PU score there. Otherwise
        train on all rows for ``max_iter`` epochs.
    cv : int or splitter, default=5
    n_iter_no_change, tol : int and float, default=10 and 0.001
        Stop after this many epochs that do not raise the best score by a share ``tol`` of it.
    warm_start : bool, default=False
        Go on from the last fit's network, scaling, held-out rows and estimated prior.
    device : {"auto", "cpu", "cuda"}, default="auto"
        "auto" is the GPU that holds X or the network, if one does. Results are NumPy arrays.

    Attributes
    ----------
    classes_, pos_label_, prior_, alpha_, calibrated_
        As for every PU classifier.
    network_ : torch.nn.Module
        The trained copy.
    offset_ : float
        Added to the network's output, so that above 0 means positive.
    loss_curve_, validation_scores_ : arrays
        Each epoch's mean training loss and, with early stopping, its held-out score.
    n_iter_, best_iter_ : int
        The epochs of the last fit, and the one that was kept.

    Examples
    --------
    >>> from pufast.torch import NeuralPUClassifier
    >>> X, y = [[-2], [-1], [-1], [1], [2], [2]], [0, 0, 0, 0, 1, 1]
    >>> model = NeuralPUClassifier(prior=0.5, max_iter=5, early_stopping=False, random_state=0)
    >>> model.fit(X, y).predict([[-2], [2]])
    array([0, 1])
    """

    network: nn.Module | Callable[[], nn.Module] | None = None
    method: str = "nnpu"
    prior: Prior = "auto"
    label_frequency: float | None = None
    scenario: str = "censoring"
    loss: str = "logistic"
    beta: float = 0.0
    discount: float = 1.0
    alpha: float | str = "auto"
    standardize: bool | str = "auto"
    pos_label: object = None
    batch_size: int = 256
    learning_rate: float = 1e-3
    max_iter: int = 100
    early_stopping: bool = True
    cv: Folds = 5
    n_iter_no_change: int = 10
    tol: float = 1e-3
    warm_start: bool = False
    device: str = "auto"
    n_jobs: int | None = None
    random_state: Seed = None
    verbose: bool | int = False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def _checked_options(self) -> TrainingOptions:
        """Checks the arguments, before any work is done."""
        check_choice("method", self.method, METHODS)
        check_choice("scenario", self.scenario, SCENARIOS)
        check_loss(self.loss)
        check_number("beta", self.beta, ends="[)")
        check_number("discount", self.discount, 0, 1, "[]")
        check_auto("alpha", self.alpha, "[)")
        check_splitter(self.cv)
        check_flag("early_stopping", self.early_stopping)
        check_flag("warm_start", self.warm_start)
        if self.standardize != "auto":
            check_flag("standardize", self.standardize)
        PriorChoice(self.prior, self.label_frequency).check()
        unused = tuple(name for name, methods in _USED_BY.items() if self.method not in methods)
        self._warn_unused(unused, f"with method={self.method!r}")
        estimated = isinstance(self.prior, str) and self.label_frequency is None
        first_stage = estimated or self.method in ("wpu", "pgpu")  # which always stops early
        if not (self.early_stopping or first_stage):
            self._warn_unused(("n_iter_no_change", "tol"), "without early_stopping")
        return TrainingOptions(
            check_count("batch_size", self.batch_size, least=4),
            check_number("learning_rate", self.learning_rate, 0, 1e6),
            check_count("max_iter", self.max_iter),
            check_count("n_iter_no_change", self.n_iter_no_change),
            check_number("tol", self.tol, ends="[)"),
            bool(self.verbose),
        )

    def fit(
        self,
        X: Given,
        y: Given,
        sample_weight: Given = None,
        *,
        groups: Given = None,
        known_negative: Given = None,
        propensity: Given = None,
        attributes: Given = None,
    ) -> "NeuralPUClassifier":
        """Learn from known positives and unlabeled rows.

        Parameters
        ----------
        X : array, tensor, sparse matrix or data frame of shape (n_rows, ...)
            NaN is a missing value. Integers stay integers for a network with an embedding.
        y, sample_weight, groups
            As for every PU classifier.
        known_negative : boolean array of shape (n_rows,), optional
            A random sample of the negatives, as in `pufast.pnu.PNUClassifier`.
        propensity : float or array of shape (n_rows,), optional
            For "sarpu": the known P(labeled | positive, x).
        attributes : array of shape (n_rows, n_attributes), optional
            For "sarpu" and "adaptive": what labeling may depend on. It need not be part of X.
        """
        options = self._checked_options()
        if propensity is not None and (self.method != "sarpu" or attributes is not None):
            raise ValueError("propensity is for method='sarpu' without attributes. Leave it out.")
        if attributes is not None and self.method not in ("sarpu", "adaptive"):
            raise ValueError("attributes is for method='sarpu' or 'adaptive'. Leave it out.")
        with restored_on_failure(self):
            warm = self.warm_start and hasattr(self, "_decision")
            rows = self._read(X) if warm else self._read_first(X)
            size, censoring = rows.shape[0], self.scenario == "censoring"
            classes, labels = read_labels(y, sample_weight, size, self.pos_label, censoring)
            data = Data(rows, labels, as_negative_mask(known_negative, labels.label))
            inverse = None if propensity is None else inverse_propensity(propensity, labels.label)
            columns = None if attributes is None else as_attributes(attributes, size)
            scaled = self.network is None if self.standardize == "auto" else bool(self.standardize)
            scaling = self._decision.scaling if warm else Scaling.fit(rows, labels.weight, scaled)
            device, rng = choose_device(self.device, X, self.network), check_rng(self.random_state)
            self._fits: int = self._fits + 1 if warm else 0
            rng = np.random.default_rng([int(rng.integers(2**63)), self._fits])
            fitting = Fitting(data, self.network, scaling, options, self.cv, groups, device, rng)
            with threads(self.n_jobs), seeded(rng, device):
                self._train(fitting, warm, inverse, columns)
            self._keep_classes(classes)
        return self

    def _settle_prior(self, fitting: Fitting, warm: bool, inverse: Floats | None) -> float:
        labels = fitting.data.drawn
        if (prior := PriorChoice(self.prior, self.label_frequency).given(labels)) is not None:
            return prior
        if inverse is not None and labels.censoring:
            return fitting.prior_from_propensities(inverse)
        if warm:  # the rows that were labeled since are no random sample
            return max(self.prior_, labels.prior_from_hidden(0.0))
        prior = fitting.estimate_prior(str(self.prior), self.scenario)
        if self.method in _FOR_BIASED_LABELS:
            warn_of_assumed_randomness(f"method={self.method!r}", prior)
        return prior

    @property
    def _loss_in_use(self) -> str:
        return self.loss if self.method in _USED_BY["loss"] else "logistic"

    def _risk(self, data: Data) -> UPULoss:
        risk: Callable[..., UPULoss] = UPULoss if self.method == "upu" else NNPULoss
        if self.method in _USED_BY["beta"]:
            risk = partial(NNPULoss, beta=self.beta, discount=self.discount)
        loss, share = self._loss_in_use, data.labeled_share
        return risk(self.prior_, loss=loss, scenario=self.scenario, labeled_share=share)

    def _objective(
        self, fitting: Fitting, inverse: Floats | None, attributes: Inputs | None
    ) -> Objective:
        data = fitting.data
        if self.method == "pusb":
            return RankingObjective(data, self._risk(data))
        if self.method in ("upu", "nnpu") or inverse is not None:
            return RiskObjective(data, self._risk(data), inverse)
        prior = data.diluted(self.prior_)
        if self.method == "wpu":
            return WPUObjective(data, prior, fitting.labeling_scores)
        if self.method == "pgpu":
            return fitting.relabel(prior, self.scenario)
        adaptive = self.method == "adaptive"
        return LikelihoodObjective(data, prior, self.scenario, attributes, adaptive)

    def _train(
        self, fitting: Fitting, warm: bool, inverse: Floats | None, attributes: Inputs | None
    ) -> None:
        data, labels, options = fitting.data, fitting.data.drawn, fitting.options
        self.prior_: float = self._settle_prior(fitting, warm, inverse)
        objective = self._objective(fitting, inverse, attributes)
        rows = labels.total
        if isinstance(objective, RiskObjective):
            rows = effective_rows(labels.labeled, self.prior_)
        automatic = 1 / (rows * labels.rows_per_weight)
        self.alpha_ = automatic if isinstance(self.alpha, str) else float(self.alpha)
        model = fitting.resume(self._last, objective) if warm else fitting.new_model(self.prior_)
        split: tuple[Array, Array | None] = np.ones(len(labels.label), bool), None
        if self.early_stopping:
            split = fitting.holdout(self._last if warm else None)
        if not warm and isinstance(objective, RiskObjective) and not objective.convex:
            # From a constant start such a loss is flat, or slides to calling every row negative.
            train(model, objective.logistic(), data, split, self.alpha_, options, fitting.rng)
        history = train(model, objective, data, split, self.alpha_, options, fitting.rng)

        self._last: Checkpoint = Checkpoint(model, objective.state_dict(), split[1], fitting.known)
        self.network_, self.n_iter_ = model.network, len(history.losses)
        self.loss_curve_, self.best_iter_ = np.array(history.losses), history.best
        self.validation_scores_ = np.array(history.scores)
        shift = self._conclude(model.scores(data.X), data)
        self.offset_ = model.offset + shift
        self._decision = replace(model, offset=self.offset_)
        if self.network is None:  # in single precision a row's score depends on its batch's size
            self._decision.network = copy.deepcopy(model.network).double()
        self._propensity = (
            objective.propensity(shift) if isinstance(objective, LikelihoodObjective) else None
        )
        self._keep_labeling(labels, self.prior_, inverse is not None or attributes is not None)
        if self.early_stopping and not self.warm_start and history.best == options.max_iter:
            warn(
                f"The held-out score was still rising after max_iter={options.max_iter} epochs. "
                "Raise max_iter or learning_rate.",
                ConvergenceWarning,
            )

    def _conclude(self, z: Floats, data: Data) -> float:
        """Settles the probabilities, and returns what must be added to the scores."""
        labels, loss = data.drawn, self._loss_in_use
        self.calibrated_ = self.method not in ("pusb", "pgpu") and loss in PROPER_LOSSES
        self._linear_link, shift = loss == "squared", 0.0
        if self.method == "pusb":
            shift = -cut_at_share(HOST, z, labels.population_weight, self.prior_)
        elif self.method == "pgpu":
            shift = float(logit(self.prior_) - logit(data.diluted(self.prior_)))
        elif self.calibrated_ and loss == "logistic":  # as at the exact optimum, which Adam misses
            shift = shift_to_mean(z, labels.population_weight, self.prior_)
        if only := only_class(labels, z + shift > 0):
            warn_of_one_class("NeuralPUClassifier", only)
        if lead_over_luck(z, labels) < -3:
            warn(
                "Training failed: the network scores the known positives below the other rows. "
                "Set standardize=True, keep early_stopping on, or try another learning_rate.",
                ConvergenceWarning,
            )
        return shift
