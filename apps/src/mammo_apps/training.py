"""From a cohort and settings to a saved network."""

from functools import partial
from hashlib import sha256
from pathlib import Path

import torch

from mammo_apps.trainer import fit, is_first_process, say
from mammo_io import InputError
from mammo_io.cohort import Cohort
from mammo_io.models import TrainedOn
from mammo_register.model import RegNetCard, RegNetModel
from mammo_register.settings import RegNetSettings
from mammo_register.training import RegNetData, RegNetModule
from mammo_risk.deep.calibration import MIN_CASES, Calibration
from mammo_risk.deep.data import RiskData
from mammo_risk.deep.encoder import make_encoder
from mammo_risk.deep.model import RiskCard, RiskModel
from mammo_risk.deep.settings import RiskSettings
from mammo_risk.deep.training import AlignmentModule, RiskModule


def _identity(settings: RegNetSettings | RiskSettings, cohort: Cohort, data: str) -> str:
    return f"{settings.model_dump(exclude={'epochs', 'incidence'})} {cohort.info.fingerprint} {data}"


def train_regnet(cohort: Cohort, settings: RegNetSettings, out: Path) -> RegNetModel:
    card, data = RegNetCard(trained_on=TrainedOn.of(cohort), settings=settings), RegNetData(cohort, settings)
    real, size = data.train.real_draws, data.train.size
    say(f"An epoch has {real} real pairs and {size - real} synthetic ones")
    torch.manual_seed(settings.seed)
    module, identity = RegNetModule(settings), _identity(settings, cohort, data.train.pairs.identity)
    checkpoint = fit(
        module,
        data,
        out,
        identity=identity,
        epochs=settings.epochs,
        seed=settings.seed,
        accumulate=settings.accumulate,
    )
    model = RegNetModel(card, module.network)
    if is_first_process():
        model.save(out)
        checkpoint.unlink(missing_ok=True)
    return model


def _meaning(calibration: Calibration) -> str:
    if calibration == Calibration():
        return (
            f"Its risks only rank women: calibration needs {MIN_CASES} validation cases and 5-year follow-up"
        )
    if calibration.absolute:
        return "Its risks are calibrated on the validation women, and are absolute"
    return "Its risks only rank women. For absolute ones, index with --screening or train with --incidence"


def train_risk(
    cohort: Cohort,
    settings: RiskSettings,
    out: Path,
    regnet: RegNetModel | None = None,
    *,
    unrelated_regnet: bool = False,
    encoder_weights: Path | None = None,
) -> RiskModel:
    """Without a ``regnet``, images are aligned by the method with no weights."""
    if regnet and not settings.aligns_images:
        raise InputError("--regnet is only for --align img or img-feat, with a prior")
    if regnet and regnet.card.trained_on.fingerprint != cohort.info.fingerprint and not unrelated_regnet:
        raise InputError(
            "the --regnet model comes from another cohort or split, so it may have seen these test women. "
            "Train one on this cohort, or pass --unrelated-regnet if they share no woman"
        )
    if regnet and regnet.canvas.crop != settings.canvas.crop:
        say("Warning: only one of the --regnet model and this one crops its canvas, so alignment may be poor")
    make_encoder(settings, encoder_weights or settings.pretrained)  # Fail before the images are aligned.
    data = RiskData(cohort, settings, regnet)
    torch.manual_seed(settings.seed)
    module, scores = RiskModule(settings, encoder_weights, len(data.inputs.names)), data.inputs.bilateral
    start = sha256(encoder_weights.read_bytes()).hexdigest() if encoder_weights else ""
    identity = _identity(settings, cohort, data.samples.identity + start)
    run = partial(
        fit, data=data, out=out, epochs=settings.epochs, seed=settings.seed, patience=settings.patience
    )
    checkpoints = []
    if settings.separate and module.network.alignment:
        say("Training the alignment")
        checkpoints.append(run(AlignmentModule(module.network.alignment), identity=f"alignment {identity}"))
        say("Training the risk")
    checkpoints.append(run(module, identity=identity))
    card = RiskCard(
        trained_on=TrainedOn.of(cohort),
        settings=settings,
        regnet=regnet.card if regnet else None,
        factors=data.inputs.factors,
        bilateral=scores.card.model_dump() if scores else None,
    )
    model = RiskModel(card, module.network, regnet, scores)
    if is_first_process():
        model = model.calibrated(data, screening=cohort.info.sampling == "screening")
        model.save(out)
        for checkpoint in checkpoints:
            checkpoint.unlink(missing_ok=True)
        say(_meaning(model.card.calibration) + ". It has seen only simulated women" * cohort.info.simulated)
    return model
