"""A classifier's coefficients and importances under the columns' names."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from pufast._classifiers.importances import Importances
from pufast._data.encoder import Encoder
from pufast._data.form import TableForm
from pufast._models.functions import DecisionFunction
from pufast._utils.typing import Floats

if TYPE_CHECKING:
    import pandas as pd


class NamedResults:
    """Each is worked out when it is asked for, so a fit does not pay for it."""

    n_features_in_: int
    _decision: DecisionFunction
    _encoder: Encoder | None
    _importances: Importances | None
    _check_fitted: Callable[[], None]

    def _column_names(self) -> list[str]:
        if self._encoder is not None:
            return [feature.name for feature in self._encoder.features]
        names = getattr(self, "feature_names_in_", None)
        return [f"x{at}" for at in range(self.n_features_in_)] if names is None else list(names)

    @property
    def feature_importances_(self) -> Floats:
        """How much each column of X moves the score, as shares of 1."""
        self._check_fitted()
        if self._importances is None:
            raise AttributeError("A model with estimator has no importances. Ask its estimator_.")
        form = TableForm(self._encoder, self._decision.coded, self.n_features_in_, None)
        origin, words = form.origin, form.is_word
        if not words.any():
            return self._importances.shares(self._decision, origin)
        # Each word counts as a column, and the variances of a text's words are added up.
        starts = words | (np.diff(origin, prepend=-1) != 0)
        shares = self._importances.shares(self._decision, np.cumsum(starts) - 1)
        sizes = np.sqrt(np.bincount(origin[starts], shares**2))
        return sizes / (sizes.sum() or 1.0)

    @property
    def named_importances_(self) -> "pd.Series":
        """``feature_importances_`` as a pandas Series, indexed by the columns' names."""
        import pandas as pd

        return pd.Series(self.feature_importances_, self._column_names(), name="importance")

    @property
    def named_coef_(self) -> "pd.Series":
        """``coef_`` as a pandas Series, indexed by names such as "age" or "workclass=Private"."""
        import pandas as pd

        self._check_fitted()
        if not hasattr(self, "coef_"):
            raise AttributeError("Only model='linear' has coefficients. See named_importances_.")
        names = self._column_names() if self._encoder is None else list(self._encoder.names)
        return pd.Series(self.coef_[0], names, name="coef", copy=True)
