"""The warp beside grid_sample and the Jacobian beside eager PyTorch, from the same displacement.

Values and gradients are checked against the float64 reference before anything is timed.
"""

import argparse
from collections.abc import Callable
from functools import partial

import torch
from timing import median_seconds, print_comparison
from torch import Tensor
from torch.nn.functional import grid_sample, interpolate

from mammo_kernels.spatial import default_backend, jacobian_determinant, warp

SHAPES = [(1, 1, 1024, 512), (4, 1, 1024, 512), (2, 16, 512, 256), (4, 64, 128, 64), (12, 512, 32, 16)]


def grid_sample_warp(like: Tensor) -> Callable[[Tensor, Tensor], Tensor]:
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
        results = [function(*inputs)]
    if grad is not None:
        results += torch.autograd.grad(results[0], inputs, grad)
    if inputs[0].is_cuda:
        torch.cuda.synchronize()
    return results


def compare(
    ours: Callable[..., Tensor], peer: Callable[..., Tensor], inputs: list[Tensor], rounds: int
) -> list[tuple[str, float, float]]:
    grad = torch.randn_like(ours(*inputs))
    exact = run(partial(ours, backend="torch"), [x.double() for x in inputs], grad.double())
    torch.testing.assert_close(run(ours, inputs, grad), exact, rtol=1e-4, atol=1e-3, check_dtype=False)
    torch.testing.assert_close(peer(*inputs), exact[0], rtol=1e-2, atol=1e-2, check_dtype=False)
    rows = []
    for passes, upstream in (("forward", None), ("with backward", grad)):
        our_time, peer_time = median_seconds(
            [partial(run, f, inputs, upstream) for f in (ours, peer)], rounds
        )
        rows.append((f"{'×'.join(map(str, inputs[0].shape))}, {passes}", our_time, peer_time))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", type=torch.device)
    parser.add_argument("--tiny", action="store_true", help="only check that it runs")
    args = parser.parse_args()
    if args.device.type == "cuda" and not torch.cuda.is_available():
        parser.error("torch sees no CUDA device")
    if default_backend(args.device) == "torch":
        parser.error(f"no compiled back end is installed for {args.device}")
    torch.manual_seed(0)
    warps, jacobians, rounds = [], [], 1 if args.tiny else 31
    for shape in [(2, 1, 12, 8)] if args.tiny else SHAPES:
        images = torch.randn(shape, device=args.device, requires_grad=True)
        knots = torch.randn(shape[0], 2, 5, 3, device=args.device) * shape[2] / 50
        field = interpolate(knots, shape[2:], mode="bicubic").requires_grad_()
        warps += compare(warp, grid_sample_warp(images), [images, field], rounds)
        if shape[1] == 1:
            eager = partial(jacobian_determinant, backend="torch")
            jacobians += compare(jacobian_determinant, eager, [field], rounds)
    if args.tiny:
        print("spatial benchmark runs")
        return
    cuda = args.device.type == "cuda"
    print(
        torch.cuda.get_device_name(args.device) if cuda else f"CPU, {torch.get_num_threads()} threads", "\n"
    )
    print_comparison("grid_sample", warps)
    print_comparison("eager Jacobian", jacobians)


if __name__ == "__main__":
    main()
