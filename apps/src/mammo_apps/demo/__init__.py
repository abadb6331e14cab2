"""`mammo demo`: real images are read and measured, and simulated women train both models."""

import time
from pathlib import Path

import click

from mammo_apps.commands.options import echo_table
from mammo_apps.demo.real import real_section
from mammo_apps.demo.simulated import simulated_sections
from mammo_io.storage import OutputFolder, Versioned
from mammo_risk.evaluation import assess
from mammo_risk.report import REPORT_FOLDER, cautions, summary_table, write_report

DEMO_FOLDER = OutputFolder(
    "demo.json", ("real", "simulated", *REPORT_FOLDER.names), rb'^\{\s*"format_version": 1\s*\}'
)


def run_demo(out: Path, women: int = 200) -> None:
    """Write the demo's data, models and report to the folder ``out``, and print a summary.

    ``women`` is how many to simulate. ``out`` may hold an earlier demo, which is written over.
    """
    start = time.monotonic()
    DEMO_FOLDER.check(out)
    out.mkdir(parents=True, exist_ok=True)
    Versioned().save(out / DEMO_FOLDER.marker)
    real = real_section(out / "real")
    simulated, predictions = simulated_sections(out / "simulated", women)
    assessment = assess(predictions)
    write_report(assessment, out, before=[real, *simulated])
    echo_table(summary_table(assessment.metrics))
    click.echo("\n".join(cautions(predictions)))
    click.echo(f"Done in {time.monotonic() - start:.0f} s. Open {out / 'report.html'}")
