import numpy as np
import pandas as pd
import pytest
import timm
import torch
from safetensors.torch import save_file
from scipy.special import logit
from torch.testing import assert_close

from mammo_io import Canvas, InputError
from mammo_kernels.spatial import warp
from mammo_risk.censoring import Censoring
from mammo_risk.deep.calibration import Calibration, check_learned
from mammo_risk.deep.encoders import load_encoder
from mammo_risk.deep.nn.cumulative import CumulativeRisk, mean_risk, risk_loss
from mammo_risk.deep.nn.network import RiskNetwork
from mammo_risk.deep.nn.views import Views, gap_encoding
from mammo_risk.deep.settings import PRESETS

ALIGNMENTS = ["none", "feat", "feat-reg", "img", "img-feat"]
YEARS = np.arange(1, 6)


def network_of(preset="small", **changes):
    torch.manual_seed(0)
    network = RiskNetwork(PRESETS[preset].replace(priors=1, fusion="fixed").replace(**changes))
    torch.nn.init.normal_(network.fusion.head.baseline.weight)
    return network.eval()


def two_exams():
    """Two views with priors, and one without."""
    torch.manual_seed(1)
    members = torch.tensor([[True, True, False], [False, False, True]])
    pairs = torch.rand(3, 2, 64, 64)
    pairs[2, 1] = pairs[2, 0]
    return Views(pairs, torch.tensor([1.0, 2.5, 0]), torch.zeros(3, 2, 16, 16), members)


def censored_women(n, rate):
    """Return features, their true 1 to 5 year risks, and outcomes with follow-up of 0 to 8 years."""
    rng = np.random.default_rng(0)
    features = rng.normal(size=(n, 3))
    hazard = rate * np.exp(features @ [0.6, -0.3, 0])
    onset = rng.exponential(1 / hazard)
    followup = rng.uniform(0, 8, n)
    outcomes = {
        "patient_id": range(n),
        "years_to_event": np.minimum(onset, followup),
        "event": onset <= followup,
    }
    return features, -np.expm1(-hazard[:, None] * YEARS), pd.DataFrame(outcomes).astype(float)


def assert_right_in_each_third(risks, truth):
    for third in np.array_split(truth[:, 4].argsort(), 3):
        assert risks[third].mean(0) == pytest.approx(truth[third].mean(0), rel=0.1)


def test_the_cumulative_layer_and_its_loss_recover_true_risks():
    features, truth, outcomes = censored_women(200_000, 0.02)
    observed = outcomes[["years_to_event", "event"]].to_numpy().T
    targets, weights = map(torch.from_numpy, Censoring(*observed).targets(*observed))
    head = CumulativeRisk(3)
    inputs = torch.from_numpy(features).float()
    solver = torch.optim.LBFGS(head.parameters(), max_iter=40, line_search_fn="strong_wolfe")

    def closure():
        solver.zero_grad()
        loss = 100 * risk_loss(head(inputs), targets, weights).mean()
        loss.backward()
        return loss

    solver.step(closure)
    assert_right_in_each_third(head(inputs).sigmoid().numpy(force=True), truth)
    assert np.average(targets, 0, weights > 0)[-1] > 1.2 * truth[:, -1].mean()  # Masking alone is too high.


def test_calibration_mends_distorted_risks_under_censoring():
    _, truth, outcomes = censored_women(100_000, 0.02)
    distorted = 2.5 * logit(truth) + YEARS
    calibration = Calibration.fit(distorted, outcomes, screening=True, incidence=None)
    assert calibration.absolute
    assert_right_in_each_third(calibration.risks(distorted), truth)


def test_an_incidence_undoes_the_enrichment_of_a_cohort():
    _, truth, outcomes = censored_women(300_000, 0.005)
    kept = (outcomes.event == 1) | (outcomes.patient_id % 10 == 0)

    def fit(incidence):
        return Calibration.fit(logit(truth[kept]), outcomes[kept], screening=False, incidence=incidence)

    assert not fit(None).absolute and fit(None).risks(logit(truth)).mean() > 4 * truth.mean()
    assert_right_in_each_third(fit(truth[:, 0].mean()).risks(logit(truth)), truth)


def test_calibration_keeps_the_ranking_and_needs_cases():
    _, truth, outcomes = censored_women(2000, 0.05)
    backwards = Calibration.fit(-logit(truth)[:, ::-1], outcomes, screening=True, incidence=None)
    risks = backwards.risks(logit(truth[::-1]))
    assert (risks[:, 4].argsort() == truth[::-1, 4].argsort()).all() and (np.diff(risks) > 0).all()
    assert Calibration.fit(logit(truth[:20]), outcomes[:20], screening=True, incidence=0.01) == Calibration()


def test_a_collapsed_network_is_refused():
    sound = logit(censored_women(50, 0.02)[1])
    check_learned(sound)
    for collapsed in (sound[:, [0] * 5], sound[[0] * 50], sound - 100):
        with pytest.raises(InputError, match="collapsed"):
            check_learned(collapsed)


def test_risk_never_falls_and_a_low_step_can_still_learn():
    torch.manual_seed(0)
    head = CumulativeRisk(8)
    torch.nn.init.normal_(head.steps.weight)
    torch.nn.init.constant_(head.steps.bias, -3)
    assert (head(torch.randn(200, 8)).diff() >= 0).all()
    head(torch.zeros(1, 8)).sum().backward()
    assert (head.steps.bias.grad > 0).all()


def test_an_exams_risk_is_the_mean_over_its_views():
    logits = 3 * torch.randn(3, 5, generator=torch.Generator().manual_seed(0))
    expected = torch.stack([logits[:2].sigmoid().mean(0), logits[2].sigmoid()])
    assert_close(mean_risk(logits, two_exams().members).sigmoid(), expected)


def test_the_gap_is_encoded_as_sines_and_cosines_and_capped():
    expected = [np.sin(5), np.cos(5), np.sin(0.05), np.cos(0.05)]
    assert gap_encoding(torch.tensor([9.0]), 4)[0].tolist() == pytest.approx(expected, abs=1e-6)


def test_the_papers_networks_have_the_published_sizes():
    def size(module):
        return sum(weight.numel() for weight in module.parameters())

    network = network_of("paper", align="feat")
    two_colours_less = 2 * 64 * 7 * 7
    assert size(network.encoder) == 11_176_512 - two_colours_less
    assert size(network.alignment) == 591_170
    assert network.fusion.head.steps.in_features == 1536
    assert network_of("paper", align="none").fusion.head.steps.in_features == 1024


@pytest.mark.parametrize("align", ALIGNMENTS)
def test_every_weight_learns_and_the_other_heads_change_nothing(align):
    views = two_exams()
    network = network_of(align=align)
    logits, loss, _ = network.heads(views)
    assert_close(logits[:, 0], network(views))
    assert loss[:2].all() == align.startswith("feat")
    (logits.sum() + loss.sum()).backward()
    assert all(weight.grad is not None and weight.grad.isfinite().all() for weight in network.parameters())


@pytest.mark.parametrize("align", ["img", "img-feat"])
def test_the_true_field_undoes_a_shift_of_the_prior(align):
    views = two_exams()
    network = network_of(align=align, difference="signed", pooling="mean")
    pairs = torch.nn.functional.pad(views.pairs[:, :1, :16, :16], (40, 72, 56, 56)).repeat(1, 2, 1, 1)
    still = views._replace(pairs=pairs)
    shift = torch.zeros(3, 2, 128, 128)
    shift[:2, 1] = 16
    moved = torch.cat([pairs[:, :1], warp(pairs[:, 1:], -shift)], 1)
    seen = []
    network.fusion.difference.dropout.register_forward_hook(
        lambda _, inputs, __: seen.append(inputs[0][..., 4:-4, 4:-6])
    )
    for given in (still, still._replace(pairs=moved, fields=shift), still._replace(pairs=moved)):
        network(given)
    assert_close(seen[1], seen[0], atol=1e-4, rtol=0)
    assert (seen[2] - seen[0]).abs().max() > 0.01


def test_peak_pooling_ignores_the_order_of_views_and_tissue_that_left_the_frame():
    views = two_exams()
    network = network_of(difference="signed")
    swapped = Views(*(part[[1, 0, 2]] for part in views[:3]), views.members)
    assert_close(network(swapped), network(views))
    seen = []
    same = views._replace(pairs=views.pairs[:, [0, 0]])
    cut = same._replace(pairs=same.pairs * torch.stack([torch.ones(64), torch.arange(64) >= 16])[:, None])
    changed = same._replace(pairs=same.pairs.clone())
    changed.pairs[:, 1, 24:40, :16] = 1e-3  # As dark, but tissue.
    network.fusion.difference.dropout.register_forward_hook(lambda _, inputs, __: seen.append(inputs[0]))
    for given in (same, cut, changed):
        network(given)
    assert (seen[1] - seen[0]).max() < (seen[2] - seen[0]).max() / 3


def test_beta_and_lambda_count_only_for_feat_reg():
    def loss(**settings):
        return network_of(**settings).heads(two_exams()).alignment_loss[0].item()

    assert loss(align="feat", beta=5) == loss(align="feat-reg", beta=0) < loss(align="feat-reg")
    assert loss(align="feat", alpha=0.02) == pytest.approx(2 * loss(align="feat"))


@pytest.mark.parametrize(
    ("changes", "parts"),
    [
        ({"align": "attention"}, {"encoder", "attention", "current", "prior", "fused"}),
        ({"align": "feat", "fusion": "learned"}, {"encoder", "alignment", "fusion", "fused"}),
    ],
)
def test_weights_keep_the_names_of_the_model_format(changes, parts):
    network = network_of(**changes)
    stored = {name: weight + 1 for name, weight in network.state_dict().items()}
    assert {name.split(".")[0] for name in stored} == parts
    holder = torch.nn.ModuleDict({"risk": network})
    prefixed = {f"risk.{name}": weight for name, weight in stored.items()}
    holder.load_state_dict(prefixed)
    assert_close(dict(holder.state_dict()), prefixed)


@pytest.mark.parametrize("align", [*ALIGNMENTS, "attention"])
def test_tissue_is_measured_only_for_a_fusion_that_reads_it(align):
    views = two_exams()
    network = network_of(align=align, pooling="mean")
    without = network.align(network.encode(views), views)
    network.fusion.needs_tissue = True
    measured = network.align(network.encode(views), views)
    assert without.tissue is None and measured.tissue is not None
    assert torch.equal(without.prior, measured.prior)


def test_without_priors_the_prior_is_not_seen():
    views = two_exams()
    network = network_of(priors=0)
    assert_close(network(views), network(views._replace(pairs=views.pairs[:, [0, 0]])))


@pytest.mark.parametrize("name", ["test_efficientnet", "test_vit"])
def test_any_timm_encoder_loads_from_a_local_file(tmp_path, name):
    weights = timm.create_model(name).state_dict()
    save_file(weights, tmp_path / "w.safetensors")
    settings = PRESETS["paper"].replace(encoder=name, canvas=Canvas(rows=64, columns=64))
    network = RiskNetwork(settings, encoder=load_encoder(settings, tmp_path / "w.safetensors").encoder)
    first = next(weight for weight in weights.values() if weight.ndim == 4 and weight.shape[1] == 3)
    assert any(torch.equal(weight, first.sum(1, keepdim=True)) for weight in network.encoder.parameters())
    assert network(two_exams()).shape == (2, 5)
    with pytest.raises(InputError, match="cannot make the encoder"):
        load_encoder(PRESETS["paper"], tmp_path / "w.safetensors")
