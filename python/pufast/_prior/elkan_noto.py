"""The label frequency as the labeled rows' mean held-out P(s=1|x) (Elkan and Noto 2008)."""

from pufast._fit.context import FitContext
from pufast._prior.rows import held_out
from pufast._prior.share import Share
from pufast._utils.links import sigmoid


def find(context: FitContext) -> Share:
    scores, labeled, _ = held_out(context)
    g, size = sigmoid(context.backend.xp, scores), float(labeled.sum())
    c = max(float((labeled * g).sum()) / size, 1e-12)
    spread = float((labeled * (g - c) ** 2).sum()) / size + c**2 * (1 - c)  # g's own noise too
    ratio = context.labels.labeled / context.labels.unlabeled
    return Share.normal(ratio * (1 - c) / c, (ratio / c**2) ** 2 * spread / size)
