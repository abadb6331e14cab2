"""From a cohort and settings to a saved network."""

from functools import partial
from hashlib import sha256
from pathlib import Path

import torch

from mammo_io import InputError
from mammo_io.cohort import Cohort, check_shortcuts, shows_absolute_risk
from mammo_io.models import TrainedOn
from mammo_register import RegNetCard, RegNetModel, RegNetSettings
from mammo_register.networks.trainer import fit, is_first_process, say
from mammo_register.training import RegNetData, RegNetModule
from mammo_risk.deep.calibration import MIN_CASES, Calibration, can_calibrate
from mammo_risk.deep.data import RiskData, check_outcomes
from mammo_risk.deep.model import RiskCard, RiskModel
from mammo_risk.deep.nn.encoder import make_encoder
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


def _check_regnet(regnet: RegNetModel, cohort: Cohort, settings: RiskSettings, unrelated: bool) -> None:
    if not settings.aligns_images:
        raise InputError("--regnet is only for --align img or img-feat, with a prior")
    if regnet.canvas.crop != settings.canvas.crop:
        raise InputError(
            "only one of the --regnet model and this one crops its canvas, so the alignment would be wrong. "
            "Train both with one --preset, or set canvas.crop alike with --config"
        )
    test = cohort.of_exams(cohort.exams[cohort.exams.split == "test"])
    seen = regnet.card.trained_on.seen_women(test)
    if seen:
        raise InputError(
            f"the --regnet model was trained on {len(seen)} of these test women; train one on this cohort"
        )
    if seen is None and not unrelated:
        raise InputError(
            "the --regnet model comes from another cohort or split, so it may have seen these test women. "
            "Train one on this cohort, or pass --unrelated-regnet if they share no woman"
        )


def _check_incidence(cohort: Cohort, settings: RiskSettings) -> None:
    if settings.incidence and not can_calibrate(cohort.exams[cohort.exams.split == "validation"]):
        raise InputError(
            f"--incidence needs {MIN_CASES} validation women with a diagnosis within five years, and some "
            "follow-up that long; index more women, or leave it out for scores that only rank"
        )


def _trained_on(cohort: Cohort, regnet: RegNetModel | None, shortcuts: tuple[str, ...]) -> TrainedOn:
    """What its MammoRegNet has seen, a model has seen too."""
    own = TrainedOn.of(cohort, shortcuts=shortcuts)
    borrowed = regnet.card.trained_on.seen_images if regnet else None
    return own.model_copy(update={"seen_images": frozenset({*(own.seen_images or ()), *(borrowed or ())})})


def train_risk(
    cohort: Cohort,
    settings: RiskSettings,
    out: Path,
    regnet: RegNetModel | None = None,
    *,
    unrelated_regnet: bool = False,
    encoder_weights: Path | None = None,
    accept_shortcuts: bool = False,
) -> RiskModel:
    """Without a ``regnet``, images are aligned by the method with no weights."""
    check_outcomes(cohort)
    if regnet:
        _check_regnet(regnet, cohort, settings, unrelated_regnet)
    _check_incidence(cohort, settings)
    shortcuts = check_shortcuts(cohort.only("train", "validation"), accepted=accept_shortcuts)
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
        trained_on=_trained_on(cohort, regnet, shortcuts),
        settings=settings,
        regnet=regnet.card if regnet else None,
        factors=data.inputs.factors,
        bilateral=scores.card.model_dump() if scores else None,
    )
    model = RiskModel(card, module.network, regnet, scores)
    if is_first_process():
        model = model.calibrated(data, screening=shows_absolute_risk(cohort.info.sampling, cohort.exams))
        model.save(out)
        for checkpoint in checkpoints:
            checkpoint.unlink(missing_ok=True)
        say(_meaning(model.card.calibration) + ". It has seen only simulated women" * cohort.info.simulated)
    return model
