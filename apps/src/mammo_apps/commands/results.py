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
    "--cohort",
    type=EXISTING,
    help="Add baselines of age, density and acquisition, fitted to its training women.",
)
@click.option(
    "--horizon", type=click.IntRange(1, 5), help="The year of the curves.  [default: the last reached]"
)
@click.option("--threshold", type=float, help="A score above it calls a case.  [default: 0.5 for one score]")
@click.option(
    "--own-rows", is_flag=True, help="Judge each model on all its rows, not on those that all share."
)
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
    from mammo_io.cohort import Cohort
    from mammo_risk import evaluation
    from mammo_risk.evaluation.rows import judged_exams
    from mammo_risk.report.document import REPORT_FOLDER

    refuse_overwriting(predictions, REPORT_FOLDER.files_in(out))
    REPORT_FOLDER.check(out)
    by = tuple("_".join(column.lower().split()) for column in by)
    models = evaluation.read_models(predictions, by, columns)
    if cohort:
        scored = judged_exams(models, own_rows=options["own_rows"])
        loaded = Cohort.load(cohort, cache=cohort / "cache")  # Nothing is cached, so it may be read-only.
        models |= evaluation.cox_baselines(loaded, scored)
        models |= evaluation.acquisition_baseline(loaded, scored)
    assessment = evaluation.assess(models, by=by, **options)
    evaluation.write_report(assessment, out)
    echo_table(evaluation.summary_table(assessment.metrics))
    for sentence in (*evaluation.cautions(assessment.models), *evaluation.omissions(assessment)):
        click.echo(sentence)
    click.echo(f"Wrote {out / 'report.html'}")


@click.command()
@click.option("--out", type=PATH, default="mammo-demo", help="The folder for everything that it makes.")
def demo(out: Path) -> None:
    """Run the whole job on sample data, ending in a report."""
    from mammo_apps.demo import run_demo

    run_demo(out)


COMMANDS = (evaluate, demo)
