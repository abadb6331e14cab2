from functools import partial

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from mammo_kernels.spatial import affine_displacement, folded_percent, jacobian_determinant, regulariser


@settings(max_examples=30)
@given(
    st.integers(1, 2),
    st.sampled_from([2, 3, 32, 33, 66]),
    st.sampled_from([2, 3, 16, 17, 18, 49]),
    st.booleans(),
    st.integers(0, 999),
)
def test_matches_reference(matches_reference, backend, device, batch, rows, columns, transposed, seed):
    torch.manual_seed(seed)
    field = (4 * torch.randn(batch, 2, rows, columns)).round() / 4  # Some determinants are exactly 0.
    field = field.mT if transposed else field
    matches_reference(jacobian_determinant, [field])
    matches_reference(partial(regulariser, smoothness=rows * columns, folding=0.3), [field])
    counted = 100 * (jacobian_determinant(field, backend="torch") <= 0).float().mean((1, 2))
    assert_close(folded_percent(field.to(device), backend=backend).cpu(), counted)


@pytest.mark.parametrize("function", [jacobian_determinant, partial(regulariser, folding=0.3)])
def test_gradcheck(backend, device, function):
    torch.manual_seed(0)
    field = torch.randn(2, 2, 4, 11, dtype=torch.float64, device=device, requires_grad=True)
    assert torch.autograd.gradcheck(partial(function, backend=backend), [field], fast_mode=True)


@pytest.mark.parametrize(
    ("matrix", "determinant", "mean_square"),
    [([[1, 0], [0, -1]], -1, 1), ([[1.2, 0], [0, 1.2]], 1.44, 0.02), ([[1, 1.5], [0, 1]], 1, 0.5625)],
)
def test_mirror_zoom_and_shear(backend, device, matrix, determinant, mean_square):
    matrix = torch.tensor([[[*row, 3.0] for row in matrix]], device=device)
    field = affine_displacement(matrix, (4, 6))
    assert_close(
        jacobian_determinant(field, backend=backend).cpu(), torch.full((1, 3, 5), float(determinant))
    )
    assert folded_percent(field, backend=backend).item() == (100 if determinant < 0 else 0)
    penalty = regulariser(field, smoothness=2, folding=0.1, backend=backend).item()
    assert penalty == pytest.approx(2 * mean_square + 0.1 * 15 * (determinant < 0), rel=1e-5)


def test_a_field_that_is_not_finite_has_no_folded_percentage(backend, device):
    field = torch.zeros(2, 2, 3, 4, device=device)
    field[1, 0, 2, 3] = torch.nan
    for name in (backend, "torch"):
        assert folded_percent(field, backend=name).isnan().tolist() == [False, True]
