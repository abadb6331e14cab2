"""The frozen preset's encoding and epochs beside plain PyTorch, on real mammograms, in float32.

The plain loop has the same encoder, cut after the same stage, and its canvases in memory. Ours reads them
from the cache, and writes the maps there. It needs MAMMO_DIGITAL_DATA, and a download.
"""

import argparse
import os
import subprocess
import sys
import time
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch
from lightning import Trainer
from timing import median_seconds

from mammo_io.cohort import Cohort, canvas_pairs, index
from mammo_io.storage import Cache
from mammo_register.networks import canvas_to_tensor
from mammo_risk.deep.cached_maps import CachedMaps
from mammo_risk.deep.data import RiskData
from mammo_risk.deep.encoders import load_encoder
from mammo_risk.deep.linear_head import fit_head
from mammo_risk.deep.nn.network import RiskNetwork
from mammo_risk.deep.settings import PRESETS
from mammo_risk.deep.training import RiskModule

RSNA = Path(os.environ["MAMMO_DIGITAL_DATA"], "rsna")
MAMMO = Path(sys.executable).with_name("mammo")
WOMEN = 24
PLAIN_BATCH = 4
QUIET = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}


def write_manifest(folder: Path, women: int, **columns: str) -> Path:
    """Write the first women of the one-breast manifest, with any further columns."""
    manifest = pd.read_csv(RSNA / "one_breast_manifest.csv")
    manifest = manifest[manifest.patient_id.isin(manifest.patient_id.unique()[:women])]
    manifest.assign(path=RSNA / manifest.path, **columns).to_csv(folder / "manifest.csv", index=False)
    return folder / "manifest.csv"


def compare(name: str, cohort: Cohort, scratch: Path) -> None:
    encoder = load_encoder(PRESETS["frozen"].replace(encoder=name)).encoder
    settings = encoder.settings
    pairs = canvas_pairs(cohort, settings.canvas, priors=0)
    canvases = canvas_to_tensor(np.stack([pairs[row][0] for row in range(len(pairs))]))
    batches = canvases[:, None].expand(-1, 3, -1, -1).split(PLAIN_BATCH)
    head = torch.nn.Linear(encoder.width, 1)
    adam = torch.optim.Adam(head.parameters())
    fresh = (Cache(scratch / f"{settings.encoder}-{number}") for number in count())

    def plain_encoding() -> list[torch.Tensor]:
        with torch.inference_mode():
            return [encoder.body((batch - 0.45) / 0.225)[0] for batch in batches]

    def plain_epoch() -> None:
        for batch in batches:
            with torch.no_grad():
                [features] = encoder.body((batch - 0.45) / 0.225)
            torch.nn.functional.softplus(head(features.mean((2, 3)))).mean().backward()
            adam.step()
            adam.zero_grad()

    data = RiskData(cohort, settings, encoder=encoder)
    exact = RiskNetwork(settings, encoder=encoder)
    by_steps = load_encoder(PRESETS["frozen"].replace(encoder=name, fusion="learned")).encoder
    module = RiskModule(by_steps.settings, network=RiskNetwork(by_steps.settings, encoder=by_steps))

    def learned_epoch() -> None:
        Trainer(max_epochs=1, limit_val_batches=0, enable_model_summary=False, **QUIET).fit(module, data)

    contenders = {
        "plain encoding": plain_encoding,
        "our encoding": lambda: CachedMaps(next(fresh), pairs, encoder, with_priors=False),
        "plain epoch": plain_epoch,
        "our whole findings fit": lambda: fit_head(exact, data, data.train, continuing=False),
        "our epoch with learned fusion": learned_epoch,
    }
    seconds = dict(zip(contenders, median_seconds(list(contenders.values()), 2), strict=True))
    for what, taken in seconds.items():
        plain = seconds["plain encoding" if what.endswith("encoding") else "plain epoch"]
        print(f"| {name} | {what} | {1e3 * taken / len(pairs):.1f} | {plain / taken:.2f} |", flush=True)


def whole_job(folder: Path, women: int) -> None:
    """Print the time from files to predictions with empty caches, and the largest command's peak memory."""
    folder.mkdir()
    write_manifest(folder, women)
    commands = [
        f"index manifest.csv --outcomes {RSNA / 'one_breast_outcomes.csv'} --out cohort",
        "train risk cohort --preset frozen --out model",
        "predict model cohort --out predictions.csv",
    ]
    start, peaks = time.perf_counter(), []
    for command in commands:
        process = subprocess.Popen([MAMMO, *command.split()], cwd=folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"failed: {command}")
        peaks.append(usage.ru_maxrss)
    print(f"{women} women: {time.perf_counter() - start:.0f} s, at most {max(peaks) >> 10} MiB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoders", nargs="*", default=["facebook/dinov2-small", "timm/resnet18.a1_in1k"])
    parser.add_argument("--whole-job", nargs="*", type=int, default=[147, 588], metavar="WOMEN")
    args = parser.parse_args()
    with TemporaryDirectory() as scratch:
        # A child's peak starts at its parent's size, so these come before any encoder is loaded.
        for women in args.whole_job:
            whole_job(Path(scratch, str(women)), women)
        manifest = write_manifest(Path(scratch), WOMEN, split="train")
        cohort = index(manifest, Path(scratch, "cohort"), RSNA / "one_breast_outcomes.csv")
        print("| Encoder | What | ms for each image | Times as fast as plain |\n" + "| --- " * 4 + "|")
        for name in args.encoders:
            compare(name, cohort, Path(scratch))


if __name__ == "__main__":
    main()
