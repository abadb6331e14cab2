"""Which sentences a report needs. Their words are in ``templates/``."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from mammo_risk.evaluation.assessment import Assessment
from mammo_risk.evaluation.estimates import RESAMPLES
from mammo_risk.evaluation.notes import counted_notes, has_note
from mammo_risk.evaluation.pairing import MOST_FULLY_PAIRED
from mammo_risk.evaluation.subgroups import EVERYONE
from mammo_risk.predictions import ENRICHED, RANKING, SHORTCUT, SIMULATED, UNVERIFIED
from mammo_risk.report.tables import metric_label

# These give plain text, which also goes to CSV files and the terminal. The page escapes it.
_TEMPLATES = Environment(
    loader=PackageLoader("mammo_risk.report"),
    autoescape=False,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=StrictUndefined,
)

SENTENCES: Any = _TEMPLATES.get_template("sentences.txt.jinja").module
"""Each macro of that template, as a function that returns text."""

_EXPLANATIONS: dict[str, Callable[[str], str]] = {
    SIMULATED: SENTENCES.simulated,
    UNVERIFIED: SENTENCES.unverified,
    SHORTCUT: SENTENCES.shortcut,
    RANKING: SENTENCES.ranking_only,
    ENRICHED: SENTENCES.enriched,
}


def year_in_captions(assessment: Assessment) -> int | None:
    """Return the horizon, or None if all outcomes are labels, which have no year."""
    if any(scored.has_times for scored in assessment.scored.values()):
        return assessment.horizon
    return None


def explain_notes(models: Mapping[str, pd.DataFrame], *notes: str) -> list[str]:
    """Return a sentence for each of these notes that some model has: which models, and what it means.

    ``models`` is predictions tables by name. Each note must be a key of `_EXPLANATIONS`.
    """
    sentences = []
    for note in notes:
        names = [name for name, table in models.items() if has_note(table, note).any()]
        if names:
            who = SENTENCES.these_models(names, len(models))
            sentences.append(_EXPLANATIONS[note](who))
    return sentences


def cautions(models: Mapping[str, pd.DataFrame]) -> list[str]:
    """Return sentences on what the models' notes, such as "simulated", mean for their metrics.

    Args:
        models: Predictions tables by name, such as `Assessment.models`.
    """
    sentences = explain_notes(models, SIMULATED, UNVERIFIED, SHORTCUT)
    for name, table in models.items():
        if notes := counted_notes(table):
            sentences.append(SENTENCES.remark_on_models([name], notes))
    return sentences


def omissions(assessment: Assessment) -> list[str]:
    """Return sentences on which rows were left out for each model, and why.

    Args:
        assessment: From `assess`.
    """
    models_by_remark: dict[str, list[str]] = {}
    for name, remarks in assessment.remarks.items():
        for remark in remarks:
            models_by_remark.setdefault(remark, []).append(name)
    return [SENTENCES.remark_on_models(names, [remark]) for remark, names in models_by_remark.items()]


def remarks_on_metrics(metrics: pd.DataFrame) -> list[str]:
    """Return a sentence for each model, subgroup and remark among these rows of `metrics.csv`."""
    remarked = metrics[metrics.remark != ""]
    sentences = []
    for (model, subgroup, remark), rows in remarked.groupby(["model", "subgroup", "remark"], sort=False):
        labels = [metric_label(metric) for metric in rows.metric]
        named_subgroup = None if subgroup == EVERYONE else subgroup
        sentences.append(SENTENCES.remark_on_metrics(model, named_subgroup, labels, remark))
    return sentences


def methods(assessment: Assessment) -> list[str]:
    """Return paragraphs on what this report computed, and on nothing else."""
    models = assessment.scored.values()
    text = _TEMPLATES.get_template("methods.txt.jinja").render(
        resamples=RESAMPLES,
        horizon=assessment.horizon,
        thresholds=[f"{value:g}" for value in dict.fromkeys(assessment.thresholds.values())],
        has_times=any(scored.has_times for scored in models),
        has_labels=any(not scored.has_times for scored in models),
        has_deaths=any(scored.died.any() for scored in models),
        has_chances=any(scored.has_chances for scored in models),
        has_differences=not assessment.differences.empty,
        has_delong=assessment.differences.p_delong.notna().any(),
        compared_with_first=len(models) > MOST_FULLY_PAIRED,
        cox_models=assessment.cox_models,
        acquisition_model=assessment.acquisition_model,
    )
    paragraphs = [" ".join(block.split()) for block in text.split("\n\n")]
    return [paragraph for paragraph in paragraphs if paragraph]
