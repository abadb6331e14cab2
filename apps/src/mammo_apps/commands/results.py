"""Commands that end in a report."""

from pathlib import Path
from typing import Any

import click

from mammo_apps.commands.options import (
    EXISTING,
    PATH,
    column_option,
    echo_table,
    out_option,
    refuse_overwriting,
    seed_option,
)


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


COMMANDS = (evaluate, demo)
