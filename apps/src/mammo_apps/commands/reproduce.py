"""`mammo reproduce`."""

from pathlib import Path
from typing import Any

import click

from mammo_apps.commands.choices import SettingChoice, bilateral_settings, risk_settings
from mammo_apps.commands.networks import epochs_option, given_arguments, preset_option, size_option
from mammo_apps.commands.options import (
    EXISTING,
    FILE,
    cache_option,
    horizon_option,
    load_cohort,
    out_option,
    parallel_options,
    seed_option,
    shortcuts_option,
    view_option,
)
from mammo_apps.reproduce import OTHER_DATA

_out_option = out_option("The folder for the report. A run that was stopped resumes.")


def _finish(simulated: bool, out: Path) -> None:
    """Print the caveats, and where the report is. ``simulated`` is ``CohortInfo.simulated``."""
    click.echo(f"Ours are on simulated women. {OTHER_DATA}" if simulated else OTHER_DATA)
    click.echo(f"Wrote {out / 'report.html'}")


@click.group()
def reproduce() -> None:
    """Run every experiment of one paper on a cohort."""


@reproduce.command()
@click.argument("cohort", type=EXISTING)
@_out_option
@preset_option
@size_option
@epochs_option
@click.option(
    "--unit", type=SettingChoice(risk_settings, "unit"), default="view", help="view is the paper's."
)
@click.option("--config", type=FILE, help="A TOML file of settings for all risk models.")
@click.option("--regnet-config", type=FILE, help="The same for MammoRegNet.")
@shortcuts_option
@cache_option
@seed_option
@parallel_options
def alignment(
    cohort: Path,
    out: Path,
    unit: str,
    config: Path | None,
    regnet_config: Path | None,
    accept_shortcuts: bool,
    **options: Any,
) -> None:
    """Train MammoRegNet and nine risk models, and report on the test women."""
    loaded = load_cohort(cohort)
    from mammo_apps.reproduce.alignment import reproduce_alignment
    from mammo_register import PRESETS, RegNetSettings
    from mammo_register.networks import choose_preset
    from mammo_risk.deep.settings import RiskSettings

    given = given_arguments(**options)
    given["preset"] = choose_preset(given.get("preset"), PRESETS)  # The paper trains its encoder.
    registering = RegNetSettings.from_preset(config=regnet_config, **given)
    base = RiskSettings.from_preset(config=config, unit=unit, **given)
    reproduce_alignment(loaded, out, registering, base, accept_shortcuts=accept_shortcuts)
    _finish(loaded.info.simulated, out)


@reproduce.command("optical-density")
@click.argument("cohort", type=EXISTING)
@_out_option
@view_option
@horizon_option
@click.option(
    "--preset", type=SettingChoice(bilateral_settings, "preset"), default="paper", help="Of the schemes."
)
@click.option("--repeats", type=click.IntRange(1, 100), default=10, help="Of five-fold cross-validation.")
@shortcuts_option
@cache_option
@seed_option
@parallel_options
def optical_density(cohort: Path, out: Path, **options: Any) -> None:
    """Compare the five schemes, on one split and by cross-validation."""
    from mammo_apps.reproduce.optical_density import reproduce_optical_density

    loaded = load_cohort(cohort)
    reproduce_optical_density(loaded, out, **options)
    _finish(loaded.info.simulated, out)
