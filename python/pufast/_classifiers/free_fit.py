"""A fit with a theory of the labeling, against the same model free of any."""

from pufast._fit.context import FitContext
from pufast._models.base import Fit


def explains_labels(context: FitContext, fit: Fit) -> bool:
    """Whether held-out labels are as likely under the fit, to within two standard errors.

    On classes that no plane separates, a linear model uses its propensity to mend its classifier.
    A flexible model that is held to such a propensity fails this.
    """
    failure = context.report.failure
    excess = fit.held_out.losses - context.flexible_model.free_losses()
    context.report.failure = failure
    return bool(excess.sum() <= 2 * context.standard_error(excess))
