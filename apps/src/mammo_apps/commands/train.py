"""`mammo train`."""

from pathlib import Path
from typing import Any

import click

from mammo_apps.commands.networks import regnet, risk
from mammo_apps.commands.options import (
    EXISTING,
    cache_option,
    horizon_option,
    levels_option,
    open_for_training,
    out_option,
    overwrite_option,
    parallel_options,
    seed_option,
    shortcuts_option,
    view_option,
)

MOST_LISTED = 20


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
    type=click.Choice(["two-stage", "one-stage", "maximum", "minimum", "mean", "elastic-net"]),
    default="two-stage",
    help="How features become a score.",
)
@click.option(
    "--images",
    type=click.Choice(["both", "gv", "od"], case_sensitive=False),
    default="both",
    help="Grey value, optical density or both.",
)
@click.option(
    "--preset",
    type=click.Choice(["default", "paper"]),
    default="default",
    help="paper does what WEKA does, on a 138:30 split of the training and validation women.",
)
@levels_option
@shortcuts_option
@overwrite_option
@cache_option
@seed_option
@parallel_options
def bilateral(cohort: Path, out: Path, horizon: float, overwrite: bool, **options: Any) -> None:
    """Near-term risk from the differences between the left and right breast."""
    from mammo_features import FEATURES
    from mammo_risk.bilateral import BilateralModel

    model = BilateralModel.train(
        open_for_training(cohort, out, "bilateral", overwrite), horizon_years=horizon, **options
    )
    model.save(out)
    card = model.card
    click.echo(
        f"Fitted to the {card.view} views of {card.trained_on.women} women; "
        f"{len(card.selected)} features were informative"
    )
    for name in card.selected[:MOST_LISTED]:
        click.echo(f"  {FEATURES[name].label:7} {name}")
    if len(card.selected) > MOST_LISTED:
        click.echo("  and more; see model.json")
    if held_out := card.held_out:
        click.echo(
            "On {women} held-out {kind}women, {cases} with cancer: AUC {auc:.2f}; at 0.5, "
            "accuracy {accuracy:.0%}, sensitivity {sensitivity:.0%}, specificity {specificity:.0%}".format(
                kind="simulated " * card.trained_on.simulated, **held_out.model_dump()
            )
        )
    click.echo(f"Wrote {out}")
