"""The section on how the labels were chosen."""

from collections.abc import Hashable

from pufast.plot._models import propensity
from pufast.plot._report.findings import Findings
from pufast.plot._report.html import Html, caution, p, quoted, section, tag
from pufast.plot._report.pictures import picture


def labeling_verdict(found: Findings) -> tuple[str, str]:
    if found.rejected:
        return "Probably not", "Some were likelier to be labeled, or the share given is too high."
    if found.biased:
        return "Perhaps not", "There are signs that some positives were likelier to be labeled."
    if found.source == "given" and found.check is not None:
        return "No sign of bias", "A test found none, though a mild bias can escape it."
    if found.source == "given":
        return "Not tested", "The warnings at the end say why."
    if found.count.basis == "audit":
        return "Not tested", "The audit's count holds either way."
    return "Cannot be told", "A test needs the true share of positives, from outside this table."


def _propensity_picture(found: Findings, name: Hashable) -> Html:
    return picture(
        lambda ax: propensity(found.model, found.X, name, ax=ax),
        f"The estimated chance that a positive is labeled, by column {quoted(name)}.",
        f"How the chance of being labeled goes with column {quoted(name)}, by the model.",
    )


def labeling(found: Findings) -> Html:
    verdict, reason = labeling_verdict(found)
    mechanism = found.mechanism
    if names := ", ".join(map(quoted, found.labeling_columns[:5])):
        reason += f" Being labeled seems to go with {names}."
    parts: list[object] = [
        p(
            "If the known positives are a fair sample of all positives, the hidden ones look like "
            "them. If they were found because they stood out, or because someone looked in one "
            "place, the hidden ones look different, and are harder to count and to find."
        ),
        (caution if found.biased else p)(tag("strong", f"{verdict}. "), reason),
    ]
    if found.check is not None:
        parts.append(p(tag("strong", "In statistical terms. "), found.check.summary))
    if mechanism and (mechanism != "random" or found.source == "given"):
        parts.append(p(tag("strong", "What the model found. "), found.model.explanation_))
    elif mechanism:
        parts.append(
            p(
                tag("strong", "What the model found. "),
                "Allowing for a bias did not fit the labels any better, so it allows for none. "
                "Without a known prior, that is no evidence that there is none.",
            )
        )
    if found.biased and found.held.propensity is None:
        parts.append(
            p(
                "The method used does not learn who gets labeled. Fit again with the automatic "
                "method (AutoPUClassifier), which does, and give it the prior if you know it."
            )
        )
    if found.corrected and "propensity" not in found.per_row:
        pictures = [_propensity_picture(found, name) for name in found.labeling_columns[:2]]
        parts.append(pictures and tag("div", *pictures, class_="figures"))
    return section("labeling", "Are the known positives typical?", *parts)
