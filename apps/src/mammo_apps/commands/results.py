"""Commands that use models and judge them."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import click

from mammo_apps.commands.options import (
    EXISTING,
    PATH,
    column_option,
    date_order_option,
    echo_exclusions,
    echo_table,
    out_option,
    refuse_overwriting,
    seed_option,
)

if TYPE_CHECKING:
    from mammo_risk.bilateral import BilateralModel
    from mammo_risk.deep.model import RiskModel


def _risk_model(folder: Path) -> "BilateralModel | RiskModel":
    from mammo_io.models import model_kind

    if model_kind(folder) == "bilateral":
        from mammo_risk.bilateral import BilateralModel

        return BilateralModel.load(folder)
    from mammo_risk.deep.model import RiskModel

    return RiskModel.load(folder)


@click.command()
@click.argument("model", type=EXISTING)
@click.argument("source", type=EXISTING)
@out_option("The CSV file.")
@click.option("--split", type=click.Choice(["train", "validation", "test", "all"]), help="[default: test]")
@date_order_option
@column_option
def predict(model: Path, source: Path, out: Path, split: str | None, **tables: Any) -> None:
    """Score the exams of SOURCE: a cohort's test split, or all of a DICOM folder or a manifest."""
    from mammo_io.cohort import COHORT_FOLDER, SPLITS, Cohort, IndexSettings, build_cohort
    from mammo_io.tables import write_table

    refuse_overwriting([model, source], [out])
    loaded, is_cohort = _risk_model(model), (source / COHORT_FOLDER.marker).exists()
    with TemporaryDirectory() as scratch:
        if is_cohort:
            cohort = Cohort.load(source).only(*SPLITS if split == "all" else [split or "test"])
        elif split not in (None, "all"):
            raise click.UsageError(f"--split needs a cohort, and {source} is not one; see `mammo index`")
        else:
            settings = IndexSettings(keep_detected=True, kind=loaded.card.trained_on.image_kind, **tables)
            cohort = build_cohort(source, Path(scratch), settings=settings)
            echo_exclusions(cohort.excluded)
        refuse_overwriting([Path(path) for path in cohort.images.path if path.endswith(out.name)], [out])
        predictions = loaded.predict(cohort)
    if is_cohort:  # It lists them itself, and a path may hold a woman's name.
        predictions = predictions.drop(columns="files")
    else:
        root = source.resolve() if source.is_dir() else source.resolve().parent
        predictions["files"] = predictions.files.str.replace(f"{root}{os.sep}", "", regex=False)
    write_table(predictions, out)
    for note, count in predictions.notes.str.split("; ").explode().value_counts().items():
        if note:
            click.echo(f"Note on {count} of {len(predictions)} rows: {note}")
    unit = "views" if "view" in predictions and "laterality" in predictions else "exams"
    click.echo(f"Wrote {len(predictions)} {unit} of {predictions.patient_id.nunique()} women to {out}")


@click.command()
@click.argument("predictions", type=EXISTING, nargs=-1, required=True)
@out_option("The folder for the report.")
@click.option("--by", multiple=True, metavar="COLUMN", help="Also report by subgroup. Repeat it for others.")
@click.option(
    "--cohort", type=EXISTING, help="Add Cox models of age and density, fitted to its training women."
)
@click.option(
    "--horizon", type=click.IntRange(1, 5), help="The year of the curves.  [default: the last reached]"
)
@click.option("--threshold", type=float, help="A score above it calls a case.  [default: 0.5 for one score]")
@column_option
@seed_option
def evaluate(
    predictions: tuple[Path, ...],
    out: Path,
    by: tuple[str, ...],
    cohort: Path | None,
    columns: list[tuple[str, str]],
    **options: Any,
) -> None:
    """Report how well any models' PREDICTIONS rank and are calibrated, and how the models differ."""
    import pandas as pd

    from mammo_io.cohort import EXAM_KEY, Cohort
    from mammo_risk import evaluation
    from mammo_risk.evaluation.document import REPORT_FOLDER

    refuse_overwriting(
        predictions,
        [file for name in REPORT_FOLDER.others for file in (out / name, *(out / name).rglob("*"))],
    )
    by = tuple("_".join(column.lower().split()) for column in by)
    models = evaluation.read_models(predictions, by, columns)
    if cohort:
        key = [column for column in EXAM_KEY if all(column in table for table in models.values())]
        scored = pd.concat(table[key] for table in models.values())
        models |= evaluation.cox_baselines(Cohort.load(cohort), scored)
    echo_table(evaluation.summary_table(evaluation.evaluate(models, out, by=by, **options)))
    click.echo("\n".join([*evaluation.cautions(models), f"Wrote {out / 'report.html'}"]))


@click.command()
@click.option("--out", type=PATH, default="mammo-demo", help="The folder for everything that it makes.")
def demo(out: Path) -> None:
    """Run the whole job on sample data, ending in a report."""
    from mammo_apps.demo import run_demo

    run_demo(out)


COMMANDS = (predict, evaluate, demo)
