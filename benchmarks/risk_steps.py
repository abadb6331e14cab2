"""Each risk model's training step at the paper's size, on random images. It needs only torch and timm."""

import argparse
from functools import partial
from types import SimpleNamespace

import torch
from timing import median_seconds

from mammo_register.devices import has_native_bfloat16
from mammo_risk.deep.cumulative import risk_loss
from mammo_risk.deep.network import RiskNetwork, Views


def paper_settings(align: str) -> SimpleNamespace:
    """Stands in for `RiskSettings`, which needs pydantic."""
    fixed = {
        "priors": 1,
        "difference": "absolute",
        "pooling": "mean",
        "separate": False,
        "alpha": 0.01,
        "beta": 0.2,
        "folding_weight": 1e-5,
    }
    encoder = {"encoder": "resnet18.tv_in1k", "encoder_stage": -1, "encoder_widths": None}
    return SimpleNamespace(align=align, aligns_features=align.startswith("feat"), **fixed, **encoder)


def step(network: RiskNetwork, adam: torch.optim.Optimizer, views: Views) -> None:
    device = views.pairs.device
    with torch.autocast(device.type, torch.bfloat16, enabled=has_native_bfloat16(device)):
        logits, alignment_loss, _ = network.heads(views)
        loss = risk_loss(logits, torch.zeros_like(logits), torch.ones_like(logits)).sum(1).mean()
    (loss + alignment_loss.mean()).backward()
    adam.step()
    adam.zero_grad()
    if not loss.isfinite():  # Also waits for a GPU.
        raise SystemExit("the loss is not finite")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", type=torch.device)
    parser.add_argument("--tiny", action="store_true", help="only check that it runs")
    args = parser.parse_args()
    (rows, columns), cuda = (64, 64) if args.tiny else (1024, 512), args.device.type == "cuda"
    pairs, fields = torch.rand(12, 2, rows, columns), torch.randn(12, 2, rows // 4, columns // 4)
    members = torch.eye(3, dtype=torch.bool).repeat_interleave(4, 1)
    views = Views(*(tensor.to(args.device) for tensor in (pairs, torch.ones(12), fields, members)))
    print(f"| Risk model, 12×{rows}×{columns} | Seconds | Peak MB on the GPU |\n" + "| --- " * 3 + "|")
    for align in ("none", "feat", "feat-reg", "img", "img-feat"):
        network = RiskNetwork(paper_settings(align)).to(args.device)
        adam = torch.optim.Adam(network.parameters(), 1e-4, fused=True)
        if cuda:
            torch.cuda.reset_peak_memory_stats()
        (seconds,) = median_seconds([partial(step, network, adam, views)], 1 if args.tiny else 5)
        peak = f"{torch.cuda.max_memory_allocated() / 1e6:.0f}" if cuda else ""
        print(f"| {align} | {seconds:.3f} | {peak} |")


if __name__ == "__main__":
    main()
