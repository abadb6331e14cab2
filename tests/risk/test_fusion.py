"""Several priors, attention, learned fusion and the left-right difference."""

from itertools import product

import pytest
import torch
from torch.nn.functional import instance_norm
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode

from mammo_risk.deep.nn.alignment.attention import AttentionAlignment
from mammo_risk.deep.nn.fusion.asymmetry import left_against_right
from mammo_risk.deep.nn.fusion.pooling import AttentionPool
from mammo_risk.deep.nn.maps import Maps
from mammo_risk.deep.nn.network import RiskNetwork
from mammo_risk.deep.nn.views import Views
from mammo_risk.deep.settings import PRESETS

PLACES = list(product((False, True), repeat=2))  # Whether it is the right breast, and whether it is oblique.


def breast(height=26, depth=26, top=32):
    y, x = torch.meshgrid(torch.arange(64.0), torch.arange(32) + 0.5, indexing="ij")
    return (((y - top) / height) ** 2 + (x / depth) ** 2 < 1).float()


def exams(*each):
    """An exam is its number of priors for each of its places. A place always has the same images."""
    rows = []
    for number, exam in enumerate(each):
        for place, priors in exam.items():
            seed = torch.Generator().manual_seed(PLACES.index(place))
            now, *then = torch.rand(5, 64, 32, generator=seed) * breast()
            for lag, prior in enumerate(then[:priors] or [now]):
                gap = 1.5 * (lag + 1) if priors else 0.0
                rows.append((torch.stack([now, prior]), gap, number, lag == 0, *place))
    pairs, *columns = zip(*rows, strict=True)
    gaps, owner, *kinds = map(torch.tensor, columns)
    members = torch.arange(len(each))[:, None] == owner
    return Views(torch.stack(pairs), gaps, torch.zeros(len(rows), 2, 64, 32), members, *kinds)


def network_of(**changes):
    torch.manual_seed(0)
    settings = PRESETS["small"].replace(priors=4, **changes)
    network = RiskNetwork(settings.replace(asymmetry=settings.fusion == "learned"))
    torch.nn.init.normal_(network.fusion.head.baseline.weight, std=0.3)
    for part in network.fusion.children():
        if isinstance(part, AttentionPool):
            torch.nn.init.normal_(part.sharpness, std=0.3)
            torch.nn.init.normal_(part.context, std=0.3)
    for _ in range(30):
        network(exams(*MIXED))
    return network.eval()


MIXED = [
    dict.fromkeys(PLACES, 4),
    {PLACES[0]: 0},
    {PLACES[1]: 2, PLACES[3]: 0, PLACES[2]: 1},
    dict.fromkeys(PLACES, 0),
]


@pytest.mark.parametrize(
    ("align", "fusion"), [*product(["img", "attention"], ["learned", "fixed"]), ("feat-reg", "learned")]
)
def test_any_views_and_priors_score_alike_alone_together_and_in_any_order(align, fusion):
    network = network_of(align=align, fusion=fusion)
    together = network(exams(*MIXED))
    assert together.isfinite().all() and len(together[:, -1].unique()) == len(MIXED)
    for exam, logits in zip(MIXED, together, strict=True):
        assert_close(network(exams(dict(reversed(exam.items()))))[0], logits, atol=1e-3, rtol=0)
    assert (network(exams({PLACES[0]: 4})) - network(exams({PLACES[0]: 3}))).abs().max() > 1e-4


@pytest.mark.parametrize("align", ["none", "feat", "img", "img-feat", "attention"])
def test_every_weight_learns_even_in_half_precision_from_a_lone_image(align):
    network = network_of(align=align).train()
    for batch in (MIXED[1:2], MIXED):
        with torch.autocast("cpu", torch.bfloat16):
            logits = network(exams(*batch))
        logits.sum().backward()
        assert all(weight.grad.isfinite().all() for weight in network.parameters())
    if align == "attention":
        assert network.alignment.projection.weight.grad.any()


def test_swapping_the_sides_changes_nothing_and_the_gap_does():
    network = network_of()
    views = exams(*MIXED)
    assert_close(network(views._replace(right=~views.right)), network(views))
    moved = (network(views._replace(gap_years=2 * views.gap_years)) - network(views)).abs().amax(1)
    assert (moved > 1e-4).tolist() == [True, False, True, False]


@pytest.mark.parametrize("align", ["img", "attention"])
def test_work_is_linear_in_the_images(align):
    def work(priors):
        with FlopCounterMode(display=False) as counter, torch.no_grad():
            network(exams(dict.fromkeys(PLACES, priors)))
        return counter.get_total_flops() / (1 + priors)

    network = network_of(align=align)
    assert work(4) == pytest.approx(work(1), rel=0.05)


def test_fusion_spans_the_mean_and_the_maximum_and_missing_is_typical():
    features = torch.tensor([[0.0], [1], [3], [9]])
    members = torch.tensor([[1, 1, 1, 0], [0, 0, 0, 0]]) > 0
    for sharpness, expected in ((0.0, 4 / 3), (9.0, 3)):
        pool = AttentionPool(1, 1, sharpness).eval()
        pool.pairs.square.fill_(1)
        pool.samples.square.fill_(1)
        pooled = pool(features, torch.zeros(4, 1), members)
        assert pooled[:, 0].tolist() == pytest.approx([expected, 0], 1e-4)


def test_the_breasts_are_aligned_before_they_are_compared():
    def local_and_whole(spot):
        shapes = [(26, 26, 32), (20, 21, 38)]
        tissue = torch.stack([breast(*shape) for shape in shapes])[:, None]
        maps = torch.stack([breast(0.5 * h, 0.5 * d, top) for h, d, top in shapes])[:, None]
        maps[1, :, 34:42, 12:18] += spot
        features, members = left_against_right(maps, tissue, exams({PLACES[0]: 0, PLACES[2]: 0}))
        assert members.all() and features[0, 0] == features[1, 0]
        return features[0]

    assert (local_and_whole(0) < 0.04).all() and (local_and_whole(2) > 0.12).all()
    lone = exams({PLACES[0]: 0, PLACES[3]: 0}, {PLACES[2]: 0})
    assert not left_against_right(torch.rand(3, 1, 8, 4), torch.ones(3, 1, 8, 4), lone).members.any()


def test_attention_undoes_a_shift():
    torch.manual_seed(0)
    maps = instance_norm(torch.randn(1, 64, 32, 16))
    aligned = AttentionAlignment(64)(Maps(maps, maps.roll(2, 2)), exams({PLACES[0]: 1}))
    assert (aligned.prior - maps)[:, :, :-2].abs().max() < 0.01
