"""scikit-learn's own estimator checks."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from problems import CLASSIFIERS


# The checks fit on noise, with labels such as 1 and 2, which rightly draws our warnings.
@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(
    [classifier(**options) for classifier in CLASSIFIERS for options in ({}, {"model": "rbf"})],
)
def test_scikit_learn_check(estimator, check):
    check(estimator)
