"""Commands that make and inspect data."""

from pathlib import Path
from typing import Any

import click

from mammo_apps import __version__
from mammo_apps.commands.options import (
    EXISTING,
    PATH,
    Size,
    date_order_option,
    echo_exclusions,
    echo_table,
    out_option,
    refuse_overwriting,
    seed_option,
)


@click.command()
def info() -> None:
    """Show versions, devices, and the back end that each kernel will use."""
    import platform
    from importlib.metadata import version

    import torch
    from numba.extending import is_jitted

    from mammo_kernels.spatial import default_backend
    from mammo_kernels.texture.counting import count_zones

    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", "torch", "pydicom"))
    click.echo(f"mammo {__version__}, Python {platform.python_version()}, {libraries}")
    jit = "plain Python, since NUMBA_DISABLE_JIT is set" if not is_jitted(count_zones) else "numba"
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


@click.command()
@click.argument("source", type=EXISTING)
@out_option("The cohort folder. Women who are already in it keep their split.")
@click.option("--outcomes", type=EXISTING, help="A table of diagnosis and follow-up dates, or of labels.")
@click.option(
    "--keep-detected", is_flag=True, help="Keep recalled exams, and those within 6 months of a diagnosis."
)
@date_order_option
@seed_option
def index(source: Path, out: Path, outcomes: Path | None, **settings: Any) -> None:
    """Make a cohort from SOURCE: a folder of DICOMs, or a manifest table."""
    from mammo_io import cohort

    built = cohort.index(source, out, outcomes, cohort.IndexSettings(**settings))
    echo_table(built.summary())
    echo_exclusions(built.excluded)
    click.echo(f"Wrote {out}")


@click.command()
@click.argument("out", type=PATH)
@click.option("--women", type=click.IntRange(1, 1_000_000), required=True)
@click.option("--size", type=Size(), default="256x192", help="Of each image.")
@click.option("--signal", type=click.FloatRange(0, 5), default=1.0, help="At 0, outcomes ignore the images.")
@seed_option
def simulate(out: Path, size: tuple[int, int], **settings: Any) -> None:
    """Write simulated DICOMs, outcomes and the truth behind them to OUT."""
    from mammo_io import simulate

    simulate.simulate(out, simulate.SimulationSettings(rows=size[0], columns=size[1], **settings))
    click.echo(f"Wrote {settings['women']} simulated women to {out}")


@click.command()
@click.argument("image", type=EXISTING)
@out_option("The 16-bit PNG.")
@click.option("--mask", type=PATH, help="Also write the breast mask to this PNG.")
def convert(image: Path, out: Path, mask: Path | None) -> None:
    """Save IMAGE as it is meant to be seen: windowed, dense tissue bright."""
    from mammo_io import breast_mask, read
    from mammo_io.reading import write_png

    refuse_overwriting([image], [out, mask])
    mammogram = read(image)
    if mask:
        write_png(mask, breast_mask(mammogram).astype("uint8") * 255)
    write_png(out, mammogram.pixels)


@click.command()
@click.argument("cohort", type=EXISTING, required=False)
@click.option("--left", type=EXISTING, help="With --right, instead of a cohort.")
@click.option("--right", type=EXISTING)
@out_option("The CSV file.")
def features(cohort: Path | None, left: Path | None, right: Path | None, out: Path) -> None:
    """Write the 592 bilateral features of each exam and view in COHORT, or of two images."""
    import pandas as pd

    from mammo_features import FeatureSettings, bilateral_features
    from mammo_features.table import feature_table, usual_spacing_mm
    from mammo_io import read
    from mammo_io.cohort import Cohort
    from mammo_io.tables import write_table

    refuse_overwriting([cohort, left, right], [out])
    if left and right and not cohort:
        table = pd.DataFrame([bilateral_features(read(left), read(right))])
    elif cohort and not (left or right):
        loaded = Cohort.load(cohort)
        table = feature_table(loaded, FeatureSettings(spacing_mm=usual_spacing_mm(loaded.images)))
    else:
        raise click.UsageError("give either COHORT, or --left and --right")
    write_table(table, out)
    click.echo(f"Wrote {len(table)} rows to {out}")


COMMANDS = (info, index, simulate, convert, features)
