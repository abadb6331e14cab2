"""An ImgAlign epoch at 256×128 beside a plain eager float32 loop that runs MammoRegNet at every step.

Both train a whole ResNet-18 on the same simulated pairs, all of which have a prior, in batches of 12. The
plain loop has its images in memory. Ours reads its cache, which is filled before the timing.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import timm
import torch
from lightning import Trainer
from plain_regnet import PlainRegNet, warp
from timing import median_seconds
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, instance_norm

from mammo_io import Canvas
from mammo_io.cohort import index
from mammo_io.simulate import SimulationSettings, simulate
from mammo_register.networks.devices import has_native_bfloat16
from mammo_risk.deep.data import RiskData
from mammo_risk.deep.nn.views import gap_encoding
from mammo_risk.deep.settings import RiskSettings
from mammo_risk.deep.training import RiskModule


class PlainImgAlign(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.regnet = PlainRegNet().requires_grad_(False).eval()
        self.encoder = timm.create_model("resnet18", num_classes=0, global_pool="")
        self.heads = nn.ModuleList(nn.Linear(width, 6) for width in (1536, 512, 512))

    def forward(self, pairs: Tensor, gaps: Tensor) -> Tensor:
        current, prior = pairs.chunk(2, 1)
        with torch.no_grad():
            aligned = warp(prior, self.regnet(current, prior)[1])
        current, aligned, prior = (
            self.encoder(image.repeat(1, 3, 1, 1)) for image in (current, aligned, prior)
        )
        change = (instance_norm(current) - instance_norm(aligned)).abs() + gap_encoding(gaps, 512)[
            ..., None, None
        ]
        maps = torch.cat([current, aligned, change], 1), current, prior
        found = torch.stack([head(some.mean((2, 3))) for head, some in zip(self.heads, maps, strict=True)])
        logits = found[..., :1] + found[..., 1:].relu().cumsum(2)
        return binary_cross_entropy_with_logits(logits, torch.zeros_like(logits))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="only check that it runs")
    tiny = parser.parse_args().tiny
    settings = RiskSettings(
        canvas=Canvas(rows=64, columns=32) if tiny else Canvas(rows=256, columns=128), pretrained=False
    )
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        simulate(folder, SimulationSettings(women=8 if tiny else 40, seed=3))
        data = RiskData(index(folder / "dicom", folder / "c", folder / "outcomes.csv"), settings)
        complete = [
            n for n in data.train if data.samples.__getitems__([n]).views.gap_years.count_nonzero() == 4
        ]
        batches = data.samples.batches(complete[: 3 if tiny else 18])
        in_memory, plain, module = [batch.views for batch in batches], PlainImgAlign(), RiskModule(settings)
        adam = torch.optim.Adam([weight for weight in plain.parameters() if weight.requires_grad], 1e-4)

        def plain_epoch() -> None:
            for views in in_memory:
                adam.zero_grad()
                plain(views.pairs, views.gap_years).backward()
                adam.step()

        half = has_native_bfloat16(torch.device("cpu"))
        quiet = dict.fromkeys(
            ["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False
        )
        precisions = ["32-true", "bf16-mixed"][: 1 + half]
        ours = [
            lambda precision=precision: Trainer(
                accelerator="cpu", max_epochs=1, limit_val_batches=0, precision=precision, **quiet
            ).fit(module, batches)
            for precision in precisions
        ]
        theirs, *times = median_seconds([plain_epoch, *ours], 1 if tiny else 3)
        start = time.perf_counter()
        pairs = sum(len(batch.views.pairs) for batch in batches)
        loading = time.perf_counter() - start
    print(f"| Epoch of {pairs} pairs | Seconds | Ratio | Loading |\n" + "| --- " * 4 + "|")
    print(f"| plain, float32 | {theirs:.1f} | | |")
    for name, seconds in zip(("float32", "bfloat16"), times, strict=False):
        print(f"| mammo, {name} | {seconds:.1f} | {theirs / seconds:.1f}× | {loading / seconds:.1%} |")


if __name__ == "__main__":
    main()
