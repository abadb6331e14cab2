"""The report on an assessment: what it shows, in order, and writing it."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from mammo_io.pages import Section
from mammo_io.storage import refuse_overwriting
from mammo_risk.evaluation.assessment import Assessment, assess
from mammo_risk.evaluation.inputs import Predictions, files_among, named_sources
from mammo_risk.report import sections
from mammo_risk.report.curve_tables import CurveTables, curve_tables
from mammo_risk.report.document import REPORT_FOLDER, TABLES_FOLDER, Exhibit, write_document
from mammo_risk.report.prose import cautions, methods, omissions


def _contents(assessment: Assessment, curves: CurveTables) -> list[Exhibit | Section]:
    """Return the parts of the page, from top to bottom."""
    parts = [
        sections.concordance(assessment),
        sections.aucs(assessment),
        sections.at_threshold(assessment),
        sections.calibration(assessment, curves),
        sections.without_calibration(assessment),
        sections.differences(assessment),
    ]
    columns = dict.fromkeys(subgroup.column for subgroup in assessment.subgroups.values())
    for number, column in enumerate(columns, start=1):
        parts.append(sections.by_subgroup(assessment, column, f"subgroups_{number}"))
    parts.append(Section("Methods", paragraphs=methods(assessment)))
    return [part for part in parts if part is not None]


def _csv_files(assessment: Assessment, curves: CurveTables) -> dict[str, pd.DataFrame]:
    """Return the tables that are saved in full but not shown, by their paths in the folder."""
    files = {"metrics.csv": assessment.metrics}
    if not assessment.differences.empty:
        files["differences.csv"] = assessment.differences
    if curves.calibration is not None:
        files[f"{TABLES_FOLDER}/calibration_curve.csv"] = curves.calibration
    if curves.decision is not None:
        files[f"{TABLES_FOLDER}/decision_curve.csv"] = curves.decision
    return files


def _check_folder(out: Path, inputs: Iterable[Path]) -> None:
    """Refuse a folder in which the report would replace an input, or anything but an earlier report."""
    refuse_overwriting(inputs, REPORT_FOLDER.files_in(out))
    REPORT_FOLDER.check(out)


def write_report(
    assessment: Assessment,
    out: str | Path,
    title: str = "Risk model report",
    before: Sequence[Exhibit | Section] = (),
) -> None:
    """Write ``report.html``, with its tables and figures as files beside it.

    Args:
        assessment: From `assess`.
        out: The folder. An earlier report there is replaced, and other files are kept.
        title: The page's heading.
        before: Sections of your own, which open the page.

    Raises:
        InputError: The report would replace a file that is no part of an earlier one.
    """
    out = Path(out)
    _check_folder(out, assessment.files)
    curves = curve_tables(assessment)
    write_document(
        out,
        title,
        parts=[*before, *_contents(assessment, curves)],
        files=_csv_files(assessment, curves),
        cautions=cautions(assessment.models),
        notes=omissions(assessment),
    )


def assess_and_report(predictions: Predictions, out: str | Path, **options: Any) -> Assessment:
    """Judge the models, write their report, and return the assessment. The folder is checked first.

    Args:
        predictions: Tables or files, as for `assess`.
        out: The folder, as for `write_report`.
        **options: Any options of `assess`, such as ``by`` and ``cohort``.
    """
    out = Path(out)
    sources = named_sources(predictions)
    _check_folder(out, files_among(sources).values())
    assessment = assess(sources, **options)
    write_report(assessment, out)
    return assessment
