"""`mammo predict`."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mammo_apps.commands.options import (
    EXISTING,
    PATH,
    cache_option,
    column_option,
    date_order_option,
    echo_exclusions,
    load_cohort,
    parallel_options,
    refuse_overwriting,
    refuse_overwriting_sources,
)

if TYPE_CHECKING:
    import pandas as pd

    from mammo_io.cohort import Cohort
    from mammo_io.models import TrainedOn
    from mammo_risk.bilateral import BilateralModel
    from mammo_risk.deep.model import RiskModel


def _model(folder: Path, kind: str) -> "BilateralModel | RiskModel":
    if kind == "bilateral":
        from mammo_risk.bilateral import BilateralModel

        return BilateralModel.load(folder)
    from mammo_risk.deep.model import RiskModel

    return RiskModel.load(folder)


def _new_women(trained_on: "TrainedOn", cohort: "Cohort") -> "Cohort":
    new = trained_on.new_part(cohort)
    test_women = set(cohort.exams.patient_id[cohort.exams.split == "test"])
    if seen := test_women - set(new.exams.patient_id):
        click.echo(
            f"{len(seen)} of this cohort's test women are left out: the model was trained on their images"
        )
    return new


def _write(predictions: "pd.DataFrame", out: Path, new_files: Path | None) -> None:
    from mammo_io.tables import write_table

    if new_files:
        root = new_files.resolve() if new_files.is_dir() else new_files.resolve().parent
        predictions["files"] = predictions.files.str.replace(f"{root}{os.sep}", "", regex=False)
    else:  # A cohort lists them itself, and a path may hold a woman's name.
        predictions = predictions.drop(columns="files")
    write_table(predictions, out)
    for note, count in predictions.notes.str.split("; ").explode().value_counts().items():
        if note:
            click.echo(f"Note on {count} of {len(predictions)} rows: {note}")
    unit = "views" if "view" in predictions and "laterality" in predictions else "exams"
    click.echo(f"Wrote {len(predictions)} {unit} of {predictions.patient_id.nunique()} women to {out}")


def _explain(model: Any, cohort: "Cohort", out: Path, patient: str | None, exam: str | None) -> None:
    from mammo_risk.deep.explanation import explain
    from mammo_risk.deep.explanation_page import EXPLANATION_FOLDER, write_explanation

    EXPLANATION_FOLDER.check(out)
    write_explanation(explanation := explain(model, cohort, patient, exam), out)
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
    split: str | None,
    factors: Path | None,
    explain: Path | None,
    patient: str | None,
    exam: str | None,
    **tables: Any,
) -> None:
    """Score the exams of SOURCE: a cohort, a DICOM folder or a manifest."""
    if not (target := out or explain):
        raise click.UsageError("give --out, --explain or both")
    if (patient or exam) and not explain:
        raise click.UsageError("--patient and --exam choose the exam for --explain")
    from mammo_io.cohort import COHORT_FOLDER, IndexSettings, build_cohort
    from mammo_io.models import model_kind
    from mammo_io.storage import scratch_folder
    from mammo_io.tables import check_aliases, read_table
    from mammo_risk.factors import read_factors, with_factors

    refuse_overwriting([model, source, factors], [out])
    kind, is_cohort = model_kind(model), COHORT_FOLDER.is_at(source)
    if explain and kind == "bilateral":
        raise click.UsageError("--explain needs a model from `train risk`; for this one see `mammo regions`")
    if split not in (None, "all") and not is_cohort:
        raise click.UsageError(f"--split needs a cohort, and {source} is not one; see `mammo index`")
    loaded = _model(model, kind)
    names = [factor.name for factor in getattr(loaded.card, "factors", ())]
    if factors and not names:
        raise click.UsageError("--factors: this model was trained without any --factor")
    given, aliases = None, tables["columns"]
    if factors:  # Each --column is for the factors, the manifest or both.
        given, table = read_factors(factors, names, aliases)
        manifest = [read_table(source, ["path"], aliases=aliases)] if source.is_file() else []
        tables["columns"] = [pair for pair in aliases if any(m.has_header(pair[1]) for m in manifest)]
        check_aliases([pair for pair in aliases if pair not in tables["columns"]], [table])
    with ExitStack() as stack:
        if is_cohort:
            everyone = load_cohort(source)
        else:
            settings = IndexSettings(keep_detected=True, kind=loaded.card.trained_on.image_kind, **tables)
            # Beside the result, where a cluster can reach it.
            scratch = stack.enter_context(scratch_folder(target if target.is_dir() else target.parent))
            everyone = build_cohort(source, scratch, settings=settings)
            echo_exclusions(everyone.excluded)
        everyone = with_factors(everyone, given) if given else everyone
        refuse_overwriting_sources(everyone, out)
        chosen = everyone
        if is_cohort and split != "all" and (out or not (patient or exam)):
            chosen = everyone.only(split) if split else _new_women(loaded.card.trained_on, everyone)
        if explain:
            _explain(loaded, everyone if patient or exam else chosen, explain, patient, exam)
        if out:
            _write(loaded.predict(chosen), out, None if is_cohort else source)
