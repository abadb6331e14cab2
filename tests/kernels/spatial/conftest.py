from importlib import import_module
from importlib.util import find_spec

import pytest
import torch

MODULES = ["_native"] + ["_native_avx2"] * torch.backends.cpu.get_cpu_capability().startswith("AVX")


@pytest.fixture(params=[*MODULES, "triton"], scope="module")
def backend(request):
    """Each compiled back end, the C++ one once for every instruction set that this CPU runs."""
    if request.param == "triton":
        pytest.importorskip("triton")
        yield "triton"
        return
    if not find_spec("mammo_kernels._native"):
        pytest.skip("the C++ back end is not built")
    with pytest.MonkeyPatch.context() as patch:
        native = import_module(f"mammo_kernels.{request.param}")
        patch.setattr("mammo_kernels.spatial.cpp_backend.native", native)
        yield "cpp"


@pytest.fixture(scope="module")
def device(backend):
    return "cuda" if backend == "triton" and torch.cuda.is_available() else "cpu"


@pytest.fixture(scope="module")
def matches_reference(backend, device):
    """Compares values and all gradients with the reference in float64."""

    def check(operation, inputs, tolerance=2e-4):
        exact_inputs = [x.detach().double().requires_grad_() for x in inputs]
        exact = operation(*exact_inputs, backend="torch")
        inputs = [x.detach().to(device).requires_grad_() for x in inputs]
        result = operation(*inputs, backend=backend)
        upstream = torch.randn_like(exact).to(result.dtype)
        ours = [result, *torch.autograd.grad(result, inputs, upstream.to(device))]
        expected = [exact, *torch.autograd.grad(exact, exact_inputs, upstream.double())]
        assert result.dtype == inputs[0].dtype
        for found, wanted in zip(ours, expected, strict=True):
            atol = tolerance * max(1, wanted.abs().max().item())
            torch.testing.assert_close(found.cpu().double(), wanted, rtol=0, atol=atol)

    return check
