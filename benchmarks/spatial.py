"""The warp beside grid_sample and the regulariser beside eager PyTorch, from the same displacement.

Values and gradients are checked against the float64 reference before anything is timed. On a GPU the peers
also run under torch.compile, and the forward warp is compared with a copy of its bytes.
"""

import argparse
import statistics
from collections.abc import Callable
from functools import partial

import torch
from plain_regnet import plain_regulariser
from timing import median_seconds
from torch import Tensor
from torch.nn.functional import grid_sample, interpolate

from mammo_kernels.spatial import default_backend, jacobian_determinant, regulariser, warp

# (B, C, H, W). A GPU gets the paper's batch of 20.
PLANAR = [(1, 1, 1024, 512), (4, 1, 1024, 512), (2, 16, 512, 256), (4, 64, 128, 64), (12, 512, 32, 16)]
UNTUNED = [(3, 1, 777, 600), (2, 24, 250, 190), (8, 256, 28, 28)]
CHANNELS_LAST = [(2, 8, 1024, 512), (4, 64, 128, 64), (12, 512, 32, 16)]
GPU_BATCH, GPU_REPEATS = 20, 20


def pytorch_warp(like: Tensor) -> Callable[[Tensor, Tensor], Tensor]:
    """Return the usual PyTorch warp. Its identity grid is built once, outside the timing."""
    rows, columns = like.shape[2:]
    axes = (torch.linspace(-1, 1, size, device=like.device) for size in (columns, rows))
    identity = torch.stack(torch.meshgrid(*axes, indexing="xy"))
    scale = like.new_tensor([2 / (columns - 1), 2 / (rows - 1)]).view(2, 1, 1)

    def peer(images: Tensor, field: Tensor) -> Tensor:
        grid = torch.addcmul(identity, field.flip(1), scale).permute(0, 2, 3, 1)
        return grid_sample(images, grid, align_corners=True)

    return peer


def run(function: Callable[..., Tensor], inputs: list[Tensor], grad: Tensor | None) -> list[Tensor]:
    with torch.set_grad_enabled(grad is not None):
        result = function(*inputs)
    return [result] if grad is None else [result, *torch.autograd.grad(result, inputs, grad)]


def seconds(calls: list[Callable[[], object]], cuda: bool, rounds: int) -> list[float]:
    def queued(call: Callable[[], object]) -> None:
        for _ in range(GPU_REPEATS):
            call()
        torch.cuda.synchronize()

    if not cuda:
        return median_seconds(calls, rounds)
    return [total / GPU_REPEATS for total in median_seconds([partial(queued, c) for c in calls], rounds)]


def compare(
    name: str, ours: Callable[..., Tensor], peer: Callable[..., Tensor], inputs: list[Tensor], rounds: int
) -> list[float]:
    """Print a row for each pass, and return the ratios to eager PyTorch."""
    grad, cuda, ratios = torch.randn_like(ours(*inputs)), inputs[0].is_cuda, []
    exact = run(partial(ours, backend="torch"), [x[:1].double() for x in inputs], grad[:1].double())
    found = [result[:1] for result in run(ours, inputs, grad)]
    torch.testing.assert_close(found, exact, rtol=1e-4, atol=1e-3, check_dtype=False)
    torch.testing.assert_close(peer(*inputs)[:1], exact[0], rtol=1e-2, atol=1e-2, check_dtype=False)
    contenders = [ours, peer]
    if cuda:
        torch.compiler.reset()
        contenders.append(torch.compile(peer, dynamic=False))
    for passes, upstream in (("forward", None), ("with backward", grad)):
        calls = [partial(run, contender, inputs, upstream) for contender in contenders]
        if cuda and ours is warp and upstream is None:
            # A copy reads and writes each byte, so it gets half of those that the warp reads or writes.
            source = grad.new_empty(grad.numel() + inputs[1].numel() // 2)
            calls.append(partial(torch.empty_like(source).copy_, source))
        our_time, *times = seconds(calls, cuda, rounds)
        ratios.append(times[0] / our_time)
        cells = [
            f"{our_time * 1e3:.3f}",
            f"{times[0] * 1e3:.3f}",
            *(f"{t / our_time:.1f}×" for t in times[:2]),
        ]
        if cuda:
            cells.append(f"{our_time / times[2]:.2f}" if times[2:] else "")
        print(
            f"| {name} | {'×'.join(map(str, inputs[0].shape))} | {passes} | {' | '.join(cells)} |", flush=True
        )
    return ratios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", type=torch.device)
    parser.add_argument("--tiny", action="store_true", help="only check that it runs")
    args = parser.parse_args()
    cuda = args.device.type == "cuda"
    if cuda and not torch.cuda.is_available():
        parser.error("torch sees no CUDA device")
    if default_backend(args.device) == "torch":
        parser.error(f"no compiled back end is installed for {args.device}")
    print(
        torch.cuda.get_device_name(args.device) if cuda else f"CPU, {torch.get_num_threads()} threads", "\n"
    )
    header = ["Operation", "B×C×H×W", "Passes", "mammo, ms", "PyTorch, ms", "Ratio"]
    header += ["To torch.compile", "Time over a copy's"] * cuda
    print(f"| {' | '.join(header)} |\n" + "| --- " * len(header) + "|")
    cases = [(shape, False) for shape in (PLANAR[1:] if cuda else PLANAR + UNTUNED)]
    cases += [(shape, True) for shape in CHANNELS_LAST]
    torch.manual_seed(0)
    ratios: dict[str, list[float]] = {}
    for shape, channels_last in [((2, 1, 12, 8), False)] if args.tiny else cases:
        images = torch.randn(GPU_BATCH if cuda else shape[0], *shape[1:], device=args.device)
        if channels_last:
            images = images.contiguous(memory_format=torch.channels_last)
        knots = torch.randn(len(images), 2, 5, 3, device=args.device) * shape[2] / 50
        field = interpolate(knots, shape[2:], mode="bicubic").requires_grad_()
        kind = "channels-last" if channels_last else "one channel" if shape[1] == 1 else "many channels"
        jobs = [(f"warp, {kind}", warp, pytorch_warp(images), [images.requires_grad_(), field])]
        if shape[1] == 1:
            jobs.append(("regulariser", regulariser, plain_regulariser, [field]))
            jobs.append(
                ("determinant", jacobian_determinant, partial(jacobian_determinant, backend="torch"), [field])
            )
        for job in jobs:
            ratios.setdefault(job[0], []).extend(compare(*job, rounds=1 if args.tiny else 7 if cuda else 31))
    for name, found in ratios.items():
        print(
            f"\n{name}: {statistics.geometric_mean(found):.1f}× ({min(found):.1f} to {max(found):.1f})",
            end="",
        )
    print()


if __name__ == "__main__":
    main()
