"""`mammo train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mammo_apps.commands.choices import SettingChoice, bilateral_settings
from mammo_apps.commands.networks import regnet, risk
from mammo_apps.commands.options import (
    EXISTING,
    cache_option,
    horizon_option,
    levels_option,
    load_cohort,
    out_option,
    overwrite_option,
    parallel_options,
    seed_option,
    shortcuts_option,
    view_option,
)

if TYPE_CHECKING:
    from mammo_risk.bilateral import BilateralCard

MOST_LISTED = 20


def _echo_features(card: "BilateralCard") -> None:
    """Print what the model was fitted to, and up to `MOST_LISTED` of the features that it selected."""
    from mammo_features import FEATURES

    click.echo(
        f"Fitted to the {card.view} views of {card.trained_on.women} women; "
        f"{len(card.selected)} features were informative"
    )
    for name in card.selected[:MOST_LISTED]:
        click.echo(f"  {FEATURES[name].label:7} {name}")
    if len(card.selected) > MOST_LISTED:
        click.echo("  and more; see model.json")


def _echo_held_out(card: "BilateralCard") -> None:
    """Print how the model did on held-out women, or nothing if that was not measured."""
    result = card.held_out
    if result is None:
        return
    women = "simulated women" if card.trained_on.simulated else "women"
    click.echo(
        f"On {result.women} held-out {women}, {result.cases} with cancer: AUC {result.auc:.2f}; at 0.5, "
        f"accuracy {result.accuracy:.0%}, sensitivity {result.sensitivity:.0%}, "
        f"specificity {result.specificity:.0%}"
    )


@click.group(commands=[regnet, risk])
def train() -> None:
    """Fit a model to a cohort. Test women are never read."""


@train.command()
@click.argument("cohort", type=EXISTING)
@out_option("The model folder.")
@view_option
@horizon_option
@click.option(
    "--scheme",
    type=SettingChoice(bilateral_settings, "scheme"),
    default="two-stage",
    help="How features become a score.",
)
@click.option(
    "--images",
    type=SettingChoice(bilateral_settings, "images"),
    default="both",
    help="Grey value, optical density or both.",
)
@click.option(
    "--preset",
    type=SettingChoice(bilateral_settings, "preset"),
    default="default",
    help="paper does what WEKA does, on a 138:30 split of the training and validation women.",
)
@levels_option
@shortcuts_option
@overwrite_option
@cache_option
@seed_option
@parallel_options
def bilateral(cohort: Path, out: Path, **options: Any) -> None:
    """Near-term risk from the differences between the left and right breast."""
    from mammo_risk import train_bilateral

    card = train_bilateral(load_cohort(cohort), out, **options).card
    _echo_features(card)
    _echo_held_out(card)
    click.echo(f"Wrote {out}")
