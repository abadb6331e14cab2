"""`mammo train regnet` and `mammo train risk`."""

from pathlib import Path
from typing import Any

import click

from mammo_apps.commands.choices import SettingChoice, risk_settings
from mammo_apps.commands.options import (
    EXISTING,
    FILE,
    Size,
    all_of,
    cache_option,
    encoder_options,
    load_cohort,
    out_option,
    overwrite_option,
    parallel_options,
    shortcuts_option,
)

preset_option = click.option(
    "--preset",
    type=click.Choice(["small", "paper"]),
    help="small trains in minutes on a CPU.  [default: paper with CUDA, else small]",
)
size_option = click.option("--size", type=Size(), help="Of the canvas, instead of the preset's.")
epochs_option = click.option("--epochs", type=click.IntRange(1), help="Instead of the preset's.")

_network_options = all_of(
    click.argument("cohort", type=EXISTING),
    out_option("The model folder. A run that was stopped resumes from it."),
    overwrite_option,
    cache_option,
    click.option("--config", type=FILE, help="A TOML file of settings, over the preset and under the flags."),
    size_option,
    epochs_option,
    click.option("--batch-size", type=click.IntRange(1), help="In current images, for each process."),
    click.option("--learning-rate", type=float),
    click.option("--lambda", "folding_weight", type=float, help="The weight of the folding penalty."),
    click.option("--seed", type=click.IntRange(0, 2**32 - 1), help="Fixes all random choices.  [default: 0]"),
)


def given_arguments(size: tuple[int, int] | None, **options: Any) -> dict[str, Any]:
    """Return the options that the user gave, as the libraries' arguments and settings.

    Those that are ``None`` or an empty tuple are left out. ``size``, as rows and columns, becomes ``canvas``.
    """
    arguments = {name: value for name, value in options.items() if value not in (None, ())}
    if size:
        rows, columns = size
        arguments["canvas"] = {"rows": rows, "columns": columns}
    return arguments


@click.command()
@_network_options
@preset_option
@click.option(
    "--synthetic",
    type=click.FloatRange(0, 1),
    help="The share of pairs made by deforming one image.  [default: enough to fill an epoch]",
)
@parallel_options
def regnet(cohort: Path, out: Path, **options: Any) -> None:
    """MammoRegNet, which aligns a prior to the current image."""
    loaded = load_cohort(cohort)  # A mistake in it shows before the slow imports.
    from mammo_register import train_regnet
    from mammo_register.networks.trainer import say

    train_regnet(loaded, out, **given_arguments(**options))
    say(f"Wrote {out}")


@click.command()
@_network_options
@click.option(
    "--preset",
    type=click.Choice(["frozen", "small", "paper"]),
    help="frozen builds on a pretrained encoder, which it downloads once. small needs no download.  "
    "[default: paper with CUDA, else frozen]",
)
@click.option(
    "--align",
    type=SettingChoice(risk_settings, "align"),
    help="Where the prior is aligned: nowhere, in the features, in the image, or implicitly.  "
    "[default: the preset's]",
)
@click.option("--regnet", type=EXISTING, help="A model from `train regnet`.  [default: no training needed]")
@click.option(
    "--unrelated-regnet",
    is_flag=True,
    help="Vouch that --regnet, if it cannot tell, saw none of these test women.",
)
@click.option("--priors", type=int, help="The most for each view.  [default: the preset's]")
@click.option(
    "--fusion",
    type=SettingChoice(risk_settings, "fusion"),
    help="Of views and priors.  [default: the preset's]",
)
@click.option("--asymmetry/--no-asymmetry", default=None, help="Also compare left and right.")
@click.option(
    "--bilateral",
    type=SettingChoice(risk_settings, "bilateral"),
    help="Also take this scheme's grey-value and optical-density score.",
)
@click.option(
    "--factor",
    "factors",
    multiple=True,
    metavar="COLUMN",
    help="Also take this column. Repeat it for others.",
)
@click.option(
    "--unit", type=SettingChoice(risk_settings, "unit"), help="view is the paper's.  [default: exam]"
)
@click.option("--difference", type=SettingChoice(risk_settings, "difference"), help="[default: absolute]")
@click.option("--separate/--joint", default=None, help="Train feat or feat-reg before the risk, or with it.")
@click.option("--alpha", type=float, help="The weight of feature alignment.  [default: 0.01]")
@click.option("--beta", type=float, help="The weight of feat-reg's regulariser.  [default: 0.2]")
@encoder_options
@click.option("--freeze/--no-freeze", "frozen", default=None, help="Keep the encoder as it is, or train it.")
@click.option(
    "--augment/--no-augment", default=None, help="Turn and shift the images while an encoder trains."
)
@click.option(
    "--from", "start_from", type=EXISTING, help="A risk model to go on training, instead of a preset."
)
@click.option(
    "--unrelated-model",
    is_flag=True,
    help="Vouch that the model of --from or --encoder, if it cannot tell, saw none of these test women.",
)
@click.option("--pretrained/--no-pretrained", default=None, help="Start from published weights.")
@click.option(
    "--incidence", type=float, help="The share diagnosed each year, such as 0.006, for absolute risks."
)
@shortcuts_option
@parallel_options
def risk(cohort: Path, out: Path, **options: Any) -> None:
    """Risk from the current and the prior images: for one to five years, or one score from labels."""
    loaded = load_cohort(cohort)  # A mistake in it shows before the slow imports.
    from mammo_register.networks.trainer import say
    from mammo_risk import train_risk

    train_risk(loaded, out, **given_arguments(**options))
    say(f"Wrote {out}")
