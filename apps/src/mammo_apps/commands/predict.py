"""`mammo predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mammo_apps.commands.options import (
    EXISTING,
    PATH,
    cache_folder,
    cache_option,
    column_option,
    date_order_option,
    parallel_options,
    refuse_overwriting,
    refuse_overwriting_sources,
)

if TYPE_CHECKING:
    import pandas as pd

    from mammo_io.cohort import Cohort


def _write(predictions: "pd.DataFrame", out: Path) -> None:
    """Write a model's predictions to the CSV file ``out``, and print how many have each of the ``notes``."""
    from mammo_io.tables import write_table

    write_table(predictions, out)
    for note, count in predictions.notes.str.split("; ").explode().value_counts().items():
        if note:
            click.echo(f"Note on {count} of {len(predictions)} rows: {note}")
    unit = "views" if "view" in predictions and "laterality" in predictions else "exams"
    click.echo(f"Wrote {len(predictions)} {unit} of {predictions.patient_id.nunique()} women to {out}")


def _explain(model: Any, cohort: "Cohort", out: Path, patient: str | None, exam: str | None) -> None:
    """Write the page that explains one of the cohort's exams to the folder ``out``.

    ``model`` must be a `RiskModel` that scores whole exams. With ``None``, ``patient`` is the first woman,
    and ``exam`` her latest.
    """
    from mammo_risk.deep.explanation import explain
    from mammo_risk.deep.explanation_page import EXPLANATION_FOLDER, write_explanation

    EXPLANATION_FOLDER.check(out)
    explanation = explain(model, cohort, patient, exam)
    write_explanation(explanation, out)
    row = explanation.prediction
    click.echo(f"Explained exam {row.exam_id} of {row.patient_id} in {out / EXPLANATION_FOLDER.marker}")


@click.command()
@click.argument("model", type=EXISTING)
@click.argument("source", type=EXISTING)
@click.option("--out", type=PATH, help="The CSV file.")
@click.option(
    "--split",
    type=click.Choice(["train", "validation", "test", "all"]),
    help="Of a cohort.  [default: the women whom the model has not seen]",
)
@click.option("--factors", type=EXISTING, help="A table of patient_id and the model's risk factors.")
@click.option("--explain", type=PATH, help="A folder for a page that explains one exam's risk.")
@click.option("--patient", help="Whose exam to explain, in any split.  [default: the first woman's]")
@click.option("--exam", help="Which exam to explain.  [default: her latest]")
@date_order_option
@column_option
@cache_option
@parallel_options
def predict(
    model: Path,
    source: Path,
    out: Path | None,
    split: Any,
    factors: Path | None,
    explain: Path | None,
    patient: str | None,
    exam: str | None,
    **table_options: Any,
) -> None:
    """Score the exams of SOURCE: a cohort, a DICOM folder or a manifest."""
    result = out or explain
    if not result:
        raise click.UsageError("give --out, --explain or both")
    if (patient or exam) and not explain:
        raise click.UsageError("--patient and --exam choose the exam for --explain")
    from mammo_io.cohort import COHORT_FOLDER
    from mammo_io.models import model_kind
    from mammo_risk import load_model

    refuse_overwriting([model, source, factors], [out])
    if explain and model_kind(model) == "bilateral":
        raise click.UsageError("--explain needs a model from `train risk`; for this one see `mammo regions`")
    if split not in (None, "all") and not COHORT_FOLDER.is_at(source):
        raise click.UsageError(f"--split needs a cohort, and {source} is not one; see `mammo index`")
    loaded = load_model(model)
    beside_result = result if result.is_dir() else result.parent  # A cluster can reach that.
    with loaded.open(
        source, factors=factors, cache=cache_folder(), scratch_in=beside_result, **table_options
    ) as opened:
        refuse_overwriting_sources(opened.cohort, out)
        if explain:
            candidates = opened.cohort if patient or exam else loaded.exams_to_score(opened, split)
            _explain(loaded, candidates, explain, patient, exam)
        if out:
            _write(loaded.predict(opened, split=split), out)
