"""Commands that end in a report. Each imports its libraries when it runs, so that --help is quick."""

from pathlib import Path
from typing import Any

import click

from mammo_apps.commands.options import (
    EXISTING,
    PATH,
    column_option,
    echo_table,
    out_option,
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
def evaluate(predictions: tuple[Path, ...], out: Path, **options: Any) -> None:
    """Report how well any models' PREDICTIONS rank and are calibrated, and how the models differ."""
    from mammo_risk.report import assess_and_report, cautions, omissions, summary_table

    assessment = assess_and_report(predictions, out, **options)
    echo_table(summary_table(assessment.metrics))
    for sentence in cautions(assessment.models) + omissions(assessment):
        click.echo(sentence)
    click.echo(f"Wrote {out / 'report.html'}")


@click.command()
@click.option("--out", type=PATH, default="mammo-demo", help="The folder for everything that it makes.")
def demo(out: Path) -> None:
    """Run the whole job on sample data, ending in a report."""
    from mammo_apps.demo import run_demo

    run_demo(out)


COMMANDS = (evaluate, demo)
