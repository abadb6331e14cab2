"""`mammo train regnet` and `mammo train risk`."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from mammo_apps.commands.options import (
    EXISTING,
    Size,
    cache_option,
    open_for_training,
    out_option,
    overwrite_option,
    parallel_options,
    shortcuts_option,
)

if TYPE_CHECKING:
    from pydantic import BaseModel

Settings = TypeVar("Settings", bound="BaseModel")

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
preset_option = click.option(
    "--preset",
    type=click.Choice(["small", "paper"]),
    help="small trains in minutes on a CPU.  [default: paper with CUDA, else small]",
)
size_option = click.option("--size", type=Size(multiple=16), help="Of the canvas, instead of the preset's.")
epochs_option = click.option("--epochs", type=click.IntRange(1), help="Instead of the preset's.")


def _network_options(command: Callable[..., None]) -> Callable[..., None]:
    options = [
        click.argument("cohort", type=EXISTING),
        out_option("The model folder. A run that was stopped resumes from it."),
        overwrite_option,
        cache_option,
        preset_option,
        click.option(
            "--config", type=FILE, help="A TOML file of settings, over the preset and under the flags."
        ),
        size_option,
        epochs_option,
        click.option("--batch-size", type=click.IntRange(1), help="In current images, for each process."),
        click.option("--learning-rate", type=float),
        click.option("--lambda", "folding_weight", type=float, help="The weight of the folding penalty."),
        click.option(
            "--seed", type=click.IntRange(0, 2**32 - 1), help="Fixes all random choices.  [default: 0]"
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def network_settings(
    presets: Mapping[str, Settings],
    preset: str | None,
    size: tuple[int, int] | None,
    config: Path | None = None,
    **flags: Any,
) -> Settings:
    import tomllib

    from mammo_io import Canvas, InputError
    from mammo_register.networks.devices import best_device
    from mammo_register.networks.trainer import say

    try:
        written = tomllib.loads(config.read_text("utf-8-sig")) if config else {}
    except ValueError as error:
        raise InputError(f"not TOML: {error}", config) from error
    preset = preset or ("paper" if best_device().type == "cuda" else "small")
    values = presets[preset].model_dump()
    changes = written | {name: value for name, value in flags.items() if value is not None}
    if changes.get("pretrained") and not values.get("pretrained", True):
        changes = {"encoder": presets["paper"].model_dump()["encoder"]} | changes
    if (
        "encoder" in changes and "encoder" in values
    ):  # The preset's stage, widths and rate belong to its own encoder.
        values |= {
            name: getattr(presets["paper"], name)
            for name in ("encoder_stage", "encoder_widths", "pretrained", "learning_rate")
        }
    canvas = changes.get("canvas", {})
    if isinstance(canvas, dict):
        canvas = values["canvas"] | canvas | dict(zip(("rows", "columns"), size or (), strict=False))
    shape = "{}x{}".format(*Canvas.model_validate(canvas).shape)
    Size(multiple=16).convert(shape, None, None)
    settings = presets[preset].model_validate(values | changes | {"canvas": canvas})
    say(f"Preset {preset}, {shape}, on {best_device()}")
    return settings


@click.command()
@_network_options
@click.option(
    "--synthetic",
    type=click.FloatRange(0, 1),
    help="The share of pairs made by deforming one image.  [default: enough to fill an epoch]",
)
@parallel_options
def regnet(cohort: Path, out: Path, overwrite: bool, **options: Any) -> None:
    """MammoRegNet, which aligns a prior to the current image."""
    loaded = open_for_training(cohort, out, "regnet", overwrite)
    from mammo_apps.training import train_regnet
    from mammo_register import PRESETS
    from mammo_register.networks.trainer import say

    train_regnet(loaded, network_settings(PRESETS, **options), out)
    say(f"Wrote {out}")


@click.command()
@_network_options
@click.option(
    "--align",
    type=click.Choice(["none", "feat", "feat-reg", "img", "img-feat", "attention"]),
    help="Where the prior is aligned: nowhere, in the features, in the image, or implicitly.  [default: img]",
)
@click.option("--regnet", type=EXISTING, help="A model from `train regnet`.  [default: no training needed]")
@click.option(
    "--unrelated-regnet",
    is_flag=True,
    help="Vouch that --regnet, if it cannot tell, saw none of these test women.",
)
@click.option("--priors", type=click.IntRange(0, 4), help="The most for each view.  [default: the preset's]")
@click.option(
    "--fusion", type=click.Choice(["fixed", "learned"]), help="Of views and priors.  [default: the preset's]"
)
@click.option(
    "--asymmetry/--no-asymmetry", default=None, help="With learned fusion, also compare left and right."
)
@click.option(
    "--bilateral",
    type=click.Choice(["two-stage", "elastic-net"]),
    help="Also take this scheme's grey-value and optical-density score.",
)
@click.option(
    "--factor",
    "factors",
    multiple=True,
    metavar="COLUMN",
    help="Also take this column. Repeat it for others.",
)
@click.option("--unit", type=click.Choice(["exam", "view"]), help="view is the paper's.  [default: exam]")
@click.option("--difference", type=click.Choice(["absolute", "signed"]), help="[default: absolute]")
@click.option("--separate/--joint", default=None, help="Train feat or feat-reg before the risk, or with it.")
@click.option("--alpha", type=float, help="The weight of feature alignment.  [default: 0.01]")
@click.option("--beta", type=float, help="The weight of feat-reg's regulariser.  [default: 0.2]")
@click.option("--encoder", help="Any timm model's name.")
@click.option("--encoder-weights", type=FILE, help="Its safetensors file, instead of a download.")
@click.option("--pretrained/--no-pretrained", default=None, help="Start from ImageNet weights, a download.")
@click.option(
    "--incidence", type=float, help="The share diagnosed each year, such as 0.006, for absolute risks."
)
@shortcuts_option
@parallel_options
def risk(
    cohort: Path,
    out: Path,
    regnet: Path | None,
    unrelated_regnet: bool,
    encoder_weights: Path | None,
    overwrite: bool,
    accept_shortcuts: bool,
    **options: Any,
) -> None:
    """One- to five-year risk from the current and the prior images."""
    loaded = open_for_training(cohort, out, "risk", overwrite, [regnet, encoder_weights])
    from mammo_apps.training import train_risk
    from mammo_register import RegNetModel
    from mammo_register.networks.trainer import say
    from mammo_risk.deep.settings import PRESETS

    options["factors"] = options["factors"] or None
    options["pretrained"] = True if encoder_weights else options["pretrained"]
    settings, aligner = network_settings(PRESETS, **options), RegNetModel.load(regnet) if regnet else None
    train_risk(
        loaded,
        settings,
        out,
        aligner,
        unrelated_regnet=unrelated_regnet,
        encoder_weights=encoder_weights,
        accept_shortcuts=accept_shortcuts,
    )
    say(f"Wrote {out}")
