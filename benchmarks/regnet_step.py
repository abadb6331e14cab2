"""MammoRegNet's training step beside the same network in plain eager PyTorch: time, and peak memory.

bfloat16 is timed only where the hardware has it. On a GPU the batch is 4, of which five make the paper's 20.
"""

import argparse
import resource
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import torch
from plain_regnet import PlainRegNet, plain_loss
from timing import median_seconds

from mammo_register import MammoRegNet
from mammo_register.networks.devices import has_native_bfloat16
from mammo_register.regnet.losses import registration_loss

Shape = tuple[int, int, int]


def training_step(ours: bool, half: bool, device: torch.device) -> Callable[[Shape], None]:
    torch.manual_seed(0)
    network = (MammoRegNet() if ours else PlainRegNet()).to(device)
    adam = torch.optim.Adam(network.parameters(), 1e-4, weight_decay=1e-6, fused=ours or None)

    def step(shape: Shape) -> None:
        fixed, moving = torch.rand(2, shape[0], 1, *shape[1:], device=device)
        with torch.autocast(device.type, torch.bfloat16, enabled=half):
            if ours:
                loss = registration_loss(fixed, moving, network(fixed, moving), 1, 1e-5).mean()
            else:
                loss = plain_loss(network, fixed, moving).mean()
        loss.backward()
        adam.step()
        adam.zero_grad()
        loss.item()  # Waits for a GPU.

    return step


def peak_megabytes(ours: bool, half: bool, device: torch.device, shape: Shape) -> float:
    """Return what two steps add to a new process that has taken one tiny step."""

    def peak() -> int:
        cuda = device.type == "cuda"
        return (
            torch.cuda.max_memory_allocated()
            if cuda
            else resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        )

    step = training_step(ours, half, device)
    step((1, 32, 32))
    before = peak()
    step(shape), step(shape)
    return (peak() - before) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", type=torch.device)
    parser.add_argument("--tiny", action="store_true", help="only check that it runs")
    args = parser.parse_args()
    shape = (1, 64, 32) if args.tiny else (4 if args.device.type == "cuda" else 1, 1024, 512)
    precisions = (False, True) if has_native_bfloat16(args.device) else (False,)
    cases = [(ours, half, args.device) for half in precisions for ours in (False, True)]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        peaks = [pool.submit(peak_megabytes, *case, shape).result() for case in cases]
    steps = [training_step(*case) for case in cases]
    times = median_seconds([lambda step=step: step(shape) for step in steps], 1 if args.tiny else 5)
    print(
        f"| MammoRegNet, {'×'.join(map(str, shape))} | Seconds | Ratio | Peak MB | Share |\n"
        + "| --- " * 5
        + "|"
    )
    for (ours, half, _), time, peak in zip(cases, times, peaks, strict=True):
        name = f"{'mammo' if ours else 'plain'}, {'bfloat16' if half else 'float32'}"
        print(
            f"| {name} | {time:.3f} | {times[0] / time:.2f}× | {peak:.0f} | {peak / max(peaks[0], 1):.0%} |"
        )


if __name__ == "__main__":
    main()
