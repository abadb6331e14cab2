"""`mammo train`."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from mammo_apps.commands.options import EXISTING, Size, levels_option, out_option, seed_option

if TYPE_CHECKING:
    from pydantic import BaseModel

    from mammo_io.cohort import Cohort

Settings = TypeVar("Settings", bound="BaseModel")

MOST_LISTED = 20


def _network_options(command: Callable[..., None]) -> Callable[..., None]:
    options = [
        click.argument("cohort", type=EXISTING),
        out_option("The model folder."),
        click.option(
            "--preset",
            type=click.Choice(["small", "paper"]),
            help="small trains in minutes on a CPU.  [default: paper with CUDA, else small]",
        ),
        click.option("--size", type=Size(multiple=16), help="Of the canvas, instead of the preset's."),
        click.option("--epochs", type=click.IntRange(1), help="Instead of the preset's."),
        seed_option,
    ]
    for option in reversed(options):
        command = option(command)
    return command


def _settings(
    presets: Mapping[str, Settings], preset: str | None, size: tuple[int, int] | None, **changes: Any
) -> Settings:
    from mammo_register.tensors import best_device

    preset = preset or ("paper" if best_device().type == "cuda" else "small")
    values = presets[preset].model_dump() | {
        name: value for name, value in changes.items() if value is not None
    }
    if size:
        values["canvas"] |= {"rows": size[0], "columns": size[1]}
    click.echo(
        f"Preset {preset}, {values['canvas']['rows']}x{values['canvas']['columns']}, on {best_device()}"
    )
    return presets[preset].model_validate(values)


def _open(cohort: Path, out: Path) -> "Cohort":
    """Load the cohort, and find out now, not after training, if the model cannot be saved."""
    from mammo_io.cohort import Cohort
    from mammo_io.models import MODEL_FOLDER

    MODEL_FOLDER.check(out)
    return Cohort.load(cohort)


@click.group()
def train() -> None:
    """Fit a model to a cohort. Test women are never read."""


@train.command()
@click.argument("cohort", type=EXISTING)
@out_option("The model folder.")
@click.option(
    "--view", type=click.Choice(["CC", "MLO"], case_sensitive=False), help="[default: CC if there, else MLO]"
)
@click.option(
    "--horizon", type=click.FloatRange(0, 50, min_open=True), default=2.0, help="Years that count as near."
)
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
@seed_option
def bilateral(cohort: Path, out: Path, horizon: float, **options: Any) -> None:
    """Near-term risk from the differences between the left and right breast."""
    from mammo_features import FEATURES
    from mammo_risk.bilateral import BilateralModel

    model = BilateralModel.train(_open(cohort, out), horizon_years=horizon, **options)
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
            "On {women} held-out {kind}women, {cases} of them cases: AUC {auc:.2f}; at 0.5, "
            "accuracy {accuracy:.0%}, sensitivity {sensitivity:.0%}, specificity {specificity:.0%}".format(
                kind="simulated " * card.trained_on.simulated, **held_out.model_dump()
            )
        )
    click.echo(f"Wrote {out}")


@train.command()
@_network_options
def regnet(cohort: Path, out: Path, **options: Any) -> None:
    """MammoRegNet, which aligns a prior to the current image."""
    loaded = _open(cohort, out)
    from mammo_apps.training import train_regnet
    from mammo_register.settings import PRESETS

    train_regnet(loaded, _settings(PRESETS, **options)).save(out)
    click.echo(f"Wrote {out}")


@train.command()
@_network_options
@click.option("--align", type=click.Choice(["img"]), default="img", help="img warps the prior image.")
@click.option(
    "--regnet", type=EXISTING, help="A model from `train regnet`. Without one, it is trained first."
)
@click.option("--unrelated-regnet", is_flag=True, help="Vouch that --regnet saw none of this cohort's women.")
@click.option("--pretrained/--no-pretrained", default=None, help="Start from ImageNet weights, a download.")
def risk(
    cohort: Path,
    out: Path,
    align: str,
    regnet: Path | None,
    unrelated_regnet: bool,
    pretrained: bool | None,
    **options: Any,
) -> None:
    """One- to five-year risk from the current and the aligned prior images."""
    loaded = _open(cohort, out)
    if regnet and regnet.resolve() == out.resolve():
        raise click.ClickException(f"{out}: this is the --regnet model; write to another folder")
    from mammo_apps.training import train_regnet, train_risk
    from mammo_register import RegNetModel
    from mammo_register import settings as regnet_settings
    from mammo_risk.deep.data import check_outcomes
    from mammo_risk.deep.settings import PRESETS

    check_outcomes(loaded)
    if regnet:
        aligner = RegNetModel.load(regnet)
    else:
        click.echo("No --regnet was given, so one is trained first")
        aligner = train_regnet(loaded, _settings(regnet_settings.PRESETS, **options))
    settings = _settings(PRESETS, align=align, pretrained=pretrained, **options)
    train_risk(loaded, settings, aligner, unrelated_regnet=unrelated_regnet).save(out)
    click.echo(f"Wrote {out}")
