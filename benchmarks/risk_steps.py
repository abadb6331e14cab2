"""Each risk model's training step at the paper's size, on random images. It needs only torch and timm.

The full model's rows show that time and memory are linear in the images.
"""

import argparse
from functools import partial
from types import SimpleNamespace

import torch
from timing import median_seconds

from mammo_register.networks.devices import has_native_bfloat16
from mammo_risk.deep.nn.cumulative import risk_loss
from mammo_risk.deep.nn.network import RiskNetwork
from mammo_risk.deep.nn.views import Views

# Stands in for `RiskSettings`, which needs pydantic. A test compares them.
PAPER = {
    **{"priors": 1, "fusion": "fixed", "asymmetry": False, "difference": "absolute", "pooling": "mean"},
    **{"separate": False, "alpha": 0.01, "beta": 0.2, "folding_weight": 1e-5},
    **{"encoder": "resnet18.tv_in1k", "encoder_stage": -1, "encoder_widths": None},
}
MODELS = {
    **{align: {"align": align} for align in ("none", "feat", "feat-reg", "img", "img-feat", "attention")},
    **{
        f"full, priors={n}": {"align": "img", "fusion": "learned", "asymmetry": True, "priors": n}
        for n in (1, 2, 4)
    },
}


def random_exams(count: int, priors: int, rows: int, columns: int) -> Views:
    """Each has four views."""
    pair = torch.arange(4 * count * priors)
    view, lag = pair // priors, pair % priors
    pairs, fields = (
        torch.rand(len(pair), 2, rows, columns),
        torch.randn(len(pair), 2, rows // 4, columns // 4),
    )
    members = torch.arange(count)[:, None] == view // 4
    return Views(
        pairs, 1.0 + lag, fields, members, lag == 0, view % 4 > 1, view % 2 > 0, torch.rand(count, 3)
    )


def kept_bytes(network: RiskNetwork, views: Views) -> int:
    """Return the size of what is kept for the backward pass, besides the weights."""
    sizes = {}

    def note(tensor: torch.Tensor) -> torch.Tensor:
        sizes[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        network.heads(views)
    weights = {weight.data_ptr() for weight in network.parameters()}
    return sum(size for address, size in sizes.items() if address not in weights)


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
    parser.add_argument("--size", type=int, default=1024, help="the canvas's rows")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    args = parser.parse_args()
    (rows, exams), cuda = (64, 1) if args.tiny else (args.size, 3), args.device.type == "cuda"
    columns = max(64, rows // 2)
    print(
        f"| {exams} exams at {rows}×{columns} | Images | Seconds | MB kept in float32 | Peak MB on the GPU |"
    )
    print("| --- " * 5 + "|")
    for name in args.models:
        settings = SimpleNamespace(**PAPER | MODELS[name], aligns_features=name.startswith("feat"))
        network = RiskNetwork(settings, factors=3 * (settings.fusion == "learned")).to(args.device)
        views = random_exams(exams, settings.priors, rows, columns).to(args.device)
        adam, kept = torch.optim.Adam(network.parameters(), 1e-4, fused=True), kept_bytes(network, views)
        if cuda:
            torch.cuda.reset_peak_memory_stats()
        (seconds,) = median_seconds([partial(step, network, adam, views)], 1 if args.tiny else 5)
        peak = f"{torch.cuda.max_memory_allocated() / 1e6:.0f}" if cuda else ""
        print(f"| {name} | {4 * exams * (1 + settings.priors)} | {seconds:.3f} | {kept / 1e6:.0f} | {peak} |")


if __name__ == "__main__":
    main()
