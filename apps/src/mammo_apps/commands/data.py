"""Commands that make and inspect data."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from mammo_apps import __version__
from mammo_apps.commands.choices import SettingChoice, index_settings
from mammo_apps.commands.options import (
    EXISTING,
    PATH,
    Size,
    cache_option,
    column_option,
    date_order_option,
    echo_table,
    load_cohort,
    out_option,
    parallel_options,
    refuse_overwriting,
    seed_option,
)

if TYPE_CHECKING:
    from mammo_io.cohort import Cohort


@click.command()
def info() -> None:
    """Show versions, devices, and the back end that each kernel will use."""
    import platform
    from importlib.metadata import version

    import torch
    from numba import config as numba_config

    from mammo_kernels.spatial import default_backend

    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", "torch", "pydicom"))
    click.echo(f"mammo {__version__}, Python {platform.python_version()}, {libraries}")
    jit_is_off = numba_config.DISABLE_JIT  # type: ignore[attr-defined]
    jit = "plain Python, since NUMBA_DISABLE_JIT is set" if jit_is_off else "numba"
    click.echo(f"texture, concordance: {jit}")
    devices = {"cpu": f"{torch.get_num_threads()} threads"}
    if torch.cuda.is_available():
        devices["cuda"] = torch.cuda.get_device_name()
    meanings = {
        "cpp": "compiled C++",
        "triton": "compiled",
        "torch": "the slower reference; nothing is compiled",
    }
    for device, description in devices.items():
        backend = default_backend(device)
        click.echo(f"warp, jacobian on {device} ({description}): {backend} ({meanings[backend]})")
    if "cuda" not in devices:
        click.echo("no CUDA device, so the triton kernels are not used")


def _labels(ctx: click.Context, param: click.Parameter, values: Sequence[str]) -> list[tuple[str, int]]:
    """Return the word and its meaning, 1 for cancer or 0 for none, for each --label."""
    labels = []
    for value in values:
        word, _, meaning = value.rpartition("=")
        if not word.strip() or meaning.strip() not in ("0", "1"):
            raise click.BadParameter("write it like Malignant=1 or Benign=0")
        labels.append((word.strip(), int(meaning)))
    return labels


def _echo_cohort(cohort: "Cohort") -> None:
    """Show who is in a cohort, and which files need a look."""
    from mammo_io.cohort import reason_counts

    echo_table(cohort.summary().rename(columns={"cases": "women with cancer"}))
    for reason, count in reason_counts(cohort.excluded.reason).items():
        click.echo(f"{count} files left out: {reason}")
    if len(cohort.applied_overrides):
        click.echo(f"{len(cohort.applied_overrides)} overrides applied")
    doubtful = (cohort.images.doubts != "").sum()
    if doubtful:
        click.echo(f"{doubtful} images are doubtful; look at them with `mammo review`")


@click.command()
@click.argument("source", type=EXISTING)
@out_option("The cohort folder. If it holds one, its split, outcomes, overrides and options hold.")
@click.option("--outcomes", type=EXISTING, help="A table of diagnosis and follow-up dates, or of labels.")
@click.option(
    "--keep-detected/--no-keep-detected",
    help="Keep recalled exams, and those within 6 months of a diagnosis.",
)
@click.option(
    "--min-followup",
    type=click.FloatRange(0, 100),
    default=0.0,
    metavar="YEARS",
    help="Drop healthy women followed for less, which enriches the cohort. The alignment paper uses 5.",
)
@click.option(
    "--dataset",
    type=SettingChoice(index_settings, "dataset"),
    help="SOURCE is this data set's folder or table; --outcomes its own table, if that is elsewhere.",
)
@click.option(
    "--kind",
    type=SettingChoice(index_settings, "kind"),
    default="conventional",
    help="The one kind of image to use.",
)
@click.option(
    "--screening/--no-screening",
    help="Declare that the women were not chosen by outcome, for absolute risks.",
)
@click.option("--overrides", type=EXISTING, help="Corrections from `mammo review`. They hold from then on.")
@column_option
@click.option(
    "--label",
    "labels",
    metavar="WORD=1|0",
    multiple=True,
    callback=_labels,
    help="What a word in the label column means, such as M=1 for cancer. Repeat it for others.",
)
@date_order_option
@click.option("--trust-dates", is_flag=True, help="Take dates as they stand, even if they look wrong.")
@seed_option
@parallel_options
def index(source: Path, out: Path, outcomes: Path | None, overrides: Path | None, **settings: Any) -> None:
    """Make a cohort from SOURCE: a folder of DICOMs, a manifest table or a public data set."""
    from mammo_io import cohort

    context = click.get_current_context()
    given = {
        name: value
        for name, value in settings.items()
        if context.get_parameter_source(name) is not ParameterSource.DEFAULT
    }
    built = cohort.index(source, out, outcomes, cohort.IndexSettings(**given), overrides)
    for name, value in built.info.settings.model_dump(exclude=set(given), exclude_defaults=True).items():
        click.echo(f"As before: {name.replace('_', '-')} = {value}")
    if built.info.outcomes_file and not outcomes:
        click.echo(f"As before: outcomes from {built.info.outcomes_file}")
    _echo_cohort(built)
    click.echo(f"Wrote {out}; see {out / 'cohort.html'}")


@click.command()
@click.argument("cohort", type=EXISTING)
@out_option("The folder for the sheets, and for a table of overrides to fill in.")
@click.option("--images", type=click.IntRange(1), default=180, help="How many to show.")
@cache_option
@parallel_options
def review(cohort: Path, out: Path, images: int) -> None:
    """Show the images of COHORT with their masks and chest walls, most doubtful first."""
    from mammo_io.cohort import review

    loaded = load_cohort(cohort)
    shown = review(loaded, out, images)
    hidden = (loaded.images.doubts != "").sum() - (shown.doubts != "").sum()
    if hidden:
        click.echo(f"{hidden} more images are doubtful; raise --images to see them")
    click.echo(f"Wrote {len(shown)} of {len(loaded.images)} images to {out / 'review.html'}")


@click.command()
@click.argument("out", type=PATH)
@click.option("--women", type=click.IntRange(1, 1_000_000), required=True)
@click.option("--size", type=Size(), default="256x192", help="Of each image.")
@click.option("--signal", type=click.FloatRange(0, 5), default=1.0, help="At 0, outcomes ignore the images.")
@seed_option
@parallel_options
def simulate(out: Path, size: tuple[int, int], **settings: Any) -> None:
    """Write simulated DICOMs, outcomes and the truth behind them to OUT."""
    from mammo_io.simulate import SimulationSettings, simulate

    rows, columns = size
    simulate(out, SimulationSettings(rows=rows, columns=columns, **settings))
    click.echo(f"Wrote {settings['women']} simulated women to {out}")


@click.command()
@click.argument("image", type=EXISTING)
@out_option("The 16-bit PNG.")
@click.option("--mask", type=PATH, help="Also write the breast mask to this PNG.")
@click.option("--pectoral", type=PATH, help="Also write the pectoral muscle's mask to this PNG.")
@click.option("--bits", type=click.IntRange(6, 16), help="How many span black to white, if it has no window.")
def convert(image: Path, out: Path, mask: Path | None, pectoral: Path | None, bits: int | None) -> None:
    """Save IMAGE as it is meant to be seen: windowed, dense tissue bright."""
    from mammo_io import breast_mask, pectoral_mask, read
    from mammo_io.image import write_png

    refuse_overwriting([image], [out, mask, pectoral])
    mammogram = read(image, bits=bits)
    for path, find in ((mask, breast_mask), (pectoral, pectoral_mask)):
        if path:
            write_png(path, find(mammogram).astype("uint8") * 255)
    write_png(out, mammogram.pixels)


COMMANDS = (index, review, simulate, convert)
