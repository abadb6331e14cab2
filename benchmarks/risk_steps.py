"""Each risk model's training step at the paper's size, on random images.

The full model's rows show that time and memory are linear in the images.
"""

import argparse
from functools import partial

import torch
from timing import median_seconds

from mammo_register.networks.devices import has_native_bfloat16
from mammo_risk.deep.nn.cumulative import risk_loss
from mammo_risk.deep.nn.network import RiskNetwork
from mammo_risk.deep.nn.views import Views
from mammo_risk.deep.settings import PRESETS, RiskSettings

VIEWS = 4  # In each exam.
FACTORS = 3  # Only the full model takes them.

PAPER = PRESETS["paper"]
FULL = PAPER.replace(fusion="learned", asymmetry=True)
ALIGNMENTS = ("none", "feat", "feat-reg", "img", "img-feat", "attention")
MODELS = {align: PAPER.replace(align=align) for align in ALIGNMENTS}
MODELS |= {f"full, priors={priors}": FULL.replace(priors=priors) for priors in (1, 2, 4)}


def random_exams(count: int, priors: int, shape: tuple[int, int]) -> Views:
    """Return ``count`` exams of four views, each with ``priors`` yearly priors, on canvases of ``(H, W)``."""
    rows, columns = shape
    pair_count = VIEWS * count * priors
    image = torch.arange(pair_count) // priors
    lag = torch.arange(pair_count) % priors
    return Views(
        pairs=torch.rand(pair_count, 2, rows, columns),
        gap_years=1.0 + lag,
        fields=torch.randn(pair_count, 2, rows // 4, columns // 4),
        members=torch.arange(count)[:, None] == image // VIEWS,
        latest=lag == 0,
        right=image % VIEWS >= 2,
        oblique=image % 2 == 1,
        factors=torch.rand(count, FACTORS),
    )


def kept_bytes(network: RiskNetwork, views: Views) -> int:
    """Return the size of what is kept for the backward pass, besides the weights."""
    size_at = {}

    def note(tensor: torch.Tensor) -> torch.Tensor:
        storage = tensor.untyped_storage()
        size_at[storage.data_ptr()] = storage.nbytes()
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        network.heads(views)
    weights = {weight.data_ptr() for weight in network.parameters()}
    return sum(size for address, size in size_at.items() if address not in weights)


def step(network: RiskNetwork, adam: torch.optim.Optimizer, views: Views) -> None:
    """Train on one batch as if no woman got cancer, in half precision where the device has it."""
    device = views.pairs.device
    with torch.autocast(device.type, torch.bfloat16, enabled=has_native_bfloat16(device)):
        logits, alignment_loss, _ = network.heads(views)
        loss = risk_loss(logits, torch.zeros_like(logits), torch.ones_like(logits)).sum(1).mean()
    (loss + alignment_loss.mean()).backward()
    adam.step()
    adam.zero_grad()
    if not loss.isfinite():  # Also waits for a GPU.
        raise SystemExit("the loss is not finite")


def measure(settings: RiskSettings, views: Views, repeats: int) -> str:
    """Return a table row's last cells: seconds for a step, MB kept, and peak MB if the views are on a GPU."""
    device = views.pairs.device
    on_gpu = device.type == "cuda"
    factors = FACTORS if settings.fusion == "learned" else 0
    network = RiskNetwork(settings, factors=factors).to(device)
    adam = torch.optim.Adam(network.parameters(), settings.learning_rate, fused=True)
    kept = kept_bytes(network, views)
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
    (seconds,) = median_seconds([partial(step, network, adam, views)], repeats)
    peak = f"{torch.cuda.max_memory_allocated() / 1e6:.0f}" if on_gpu else ""
    return f"{seconds:.3f} | {kept / 1e6:.0f} | {peak}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", type=torch.device)
    parser.add_argument("--tiny", action="store_true", help="only check that it runs")
    parser.add_argument("--size", type=int, default=1024, help="the canvas's rows")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    args = parser.parse_args()
    rows = 64 if args.tiny else args.size
    columns = max(64, rows // 2)
    exams = 1 if args.tiny else 3
    repeats = 1 if args.tiny else 5

    batch = f"{exams} exams at {rows}×{columns}"
    print(f"| {batch} | Images | Seconds | MB kept in float32 | Peak MB on the GPU |")
    print("| --- " * 5 + "|")
    for name in args.models:
        settings = MODELS[name]
        views = random_exams(exams, settings.priors, (rows, columns)).to(args.device)
        images = VIEWS * exams * (1 + settings.priors)
        print(f"| {name} | {images} | {measure(settings, views, repeats)} |")


if __name__ == "__main__":
    main()
