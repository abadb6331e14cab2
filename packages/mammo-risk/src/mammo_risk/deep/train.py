"""From a cohort and settings to a trained, calibrated and saved risk model."""

from hashlib import sha256
from pathlib import Path
from typing import Any

import torch
from lightning import Trainer

from mammo_io import InputError, argument
from mammo_io.cohort import Cohort, check_shortcuts, shows_absolute_risk
from mammo_io.models import MODEL_FOLDER, TrainedOn, check_model_folder
from mammo_io.storage import refuse_overwriting
from mammo_register import RegNetModel
from mammo_register.networks import check_canvas, choose_preset, settings_for
from mammo_register.networks.trainer import TrainingRun, announce, say
from mammo_risk.deep.borrowed import check_regnet, load_regnet
from mammo_risk.deep.calibration import MIN_CASES, Calibration, can_calibrate
from mammo_risk.deep.data import RiskData, check_outcomes
from mammo_risk.deep.inputs import Inputs
from mammo_risk.deep.model import RiskCard, RiskModel
from mammo_risk.deep.settings import PRESETS, RiskSettings
from mammo_risk.deep.training import AlignmentModule, RiskModule


def _check_incidence(cohort: Cohort, settings: RiskSettings) -> None:
    """Raise `InputError` if an ``incidence`` is set, but the validation women cannot calibrate a model."""
    validation_exams = cohort.exams[cohort.exams.split == "validation"]
    if settings.incidence and not can_calibrate(validation_exams):
        raise InputError(
            f"{argument('incidence')} needs {MIN_CASES} validation women with a diagnosis within five years, "
            "and some follow-up that long; index more women, or leave it out for scores that only rank"
        )


def _check_out(out: Path, cohort: Cohort, inputs: list[object], *, overwrite: bool) -> None:
    """Refuse a folder that cannot take the model, or in which it would replace one of the ``inputs``.

    ``inputs`` are files or model folders. Any that is not a path, such as ``None``, is ignored.
    """
    paths = [Path(path) for path in inputs if isinstance(path, str | Path)]
    files = [file for path in paths for file in (path, *MODEL_FOLDER.files_in(path))]
    refuse_overwriting(files, MODEL_FOLDER.files_in(out))
    check_model_folder(out, "risk", cohort, overwrite=overwrite)


def _trained_on(cohort: Cohort, regnet: RegNetModel | None, shortcuts: tuple[str, ...]) -> TrainedOn:
    """Return what a model learned from. What its MammoRegNet has seen, it has seen too.

    ``shortcuts`` are the facts that `check_shortcuts` found and the caller accepted.
    """
    own = TrainedOn.of(cohort, shortcuts=shortcuts)
    borrowed = regnet.card.trained_on.seen_images if regnet else None
    if own.seen_images is None or borrowed is None:
        return own
    return own.model_copy(update={"seen_images": own.seen_images | borrowed})


def _identity(cohort: Cohort, data: RiskData, encoder_weights: Path | None) -> str:
    """Return text that changes with all that a checkpoint depends on.

    ``encoder_weights`` is the file that the encoder starts from, if any. Its contents count, not its name.
    """
    fixed_settings = data.settings.model_dump(exclude={"epochs", "incidence"})
    start = sha256(encoder_weights.read_bytes()).hexdigest() if encoder_weights else ""
    return f"{fixed_settings} {cohort.info.fingerprint} {data.samples.identity}{start}"


def _fit(run: TrainingRun, module: RiskModule, data: RiskData, identity: str) -> None:
    """Train ``module`` in place, its alignment first if ``separate``. ``identity`` is from `_identity`."""
    if data.settings.separate:
        say("Training the alignment")
        run.fit(AlignmentModule(module.network.alignment), data, f"alignment {identity}")
        say("Training the risk")
    run.fit(module, data, identity)


def _meaning(card: RiskCard) -> str:
    """Return a sentence or two on how far the model's risks can be taken."""
    if card.calibration == Calibration():
        meaning = (
            f"Its risks only rank women: calibration needs {MIN_CASES} validation cases and 5-year follow-up"
        )
    elif card.calibration.absolute:
        meaning = "Its risks are calibrated on the validation women, and are absolute"
    else:
        meaning = (
            f"Its risks only rank women. For absolute ones, index with {argument('screening', True)} "
            f"or train with {argument('incidence')}"
        )
    if card.trained_on.simulated:
        meaning += ". It has seen only simulated women"
    return meaning


def train_risk(
    cohort: Cohort | str | Path,
    out: str | Path | None = None,
    *,
    preset: str | None = None,
    config: str | Path | None = None,
    settings: RiskSettings | None = None,
    regnet: RegNetModel | str | Path | None = None,
    unrelated_regnet: bool = False,
    encoder_weights: str | Path | None = None,
    accept_shortcuts: bool = False,
    overwrite: bool = False,
    trainer: Trainer | None = None,
    **changes: Any,
) -> RiskModel:
    """Train a model of one- to five-year risk from current and prior images.

    It is fitted to the training women, and chosen and calibrated on the validation women. No test woman is
    read. Progress is logged to ``mammo_register`` at the level INFO.

    Args:
        cohort: A cohort or its folder. It needs dates of diagnosis and follow-up.
        out: The folder to save the model in. A run that was stopped resumes from it.
        preset: As for `RiskSettings.from_preset`.
        config: As for `RiskSettings.from_preset`.
        settings: Whole settings, instead of a preset and a file.
        regnet: A MammoRegNet or its folder, to align the priors. The default method needs no training.
        unrelated_regnet: Vouch that ``regnet``, if it cannot tell, saw none of this cohort's test women.
        encoder_weights: A safetensors file of the pretrained encoder, instead of a download.
        accept_shortcuts: Train even if the vendor, the date or the like gives the outcome away.
        overwrite: Replace a model in ``out`` that is of another kind or cohort.
        trainer: Your own Lightning Trainer, which then decides the epochs, devices, logs and checkpoints.
            The weights that it ends with are kept. With several processes it needs
            ``use_distributed_sampler=False``.
        **changes: Any of `RiskSettings`, by name.

    Returns:
        The model. Of several processes, only the first calibrates and saves it.

    Raises:
        InputError: A setting is wrong, the cohort cannot teach such a model, or training failed.
    """
    weights_file = Path(encoder_weights) if encoder_weights else None
    if weights_file:
        changes["pretrained"] = True
    if settings is None:
        preset = choose_preset(preset, PRESETS)
    settings = settings_for(RiskSettings.from_preset, settings, preset, config, changes)
    check_canvas(settings.canvas)
    if trainer and settings.separate:
        raise InputError(
            f"{argument('separate', True)} takes two fits, and a Trainer of yours serves only one"
        )
    cohort = Cohort.of(cohort)
    if out is not None:
        out = Path(out)
        _check_out(out, cohort, [regnet, weights_file], overwrite=overwrite)
    check_outcomes(cohort)
    aligner = load_regnet(regnet)
    if aligner:
        if not settings.aligns_images:
            image_level = f"{argument('align', 'img')} or {argument('align', 'img-feat')}"
            raise InputError(f"{argument('regnet')} is only for {image_level}, with a prior")
        check_regnet(aligner, cohort, settings.canvas, unrelated=unrelated_regnet)
    _check_incidence(cohort, settings)
    shortcuts = check_shortcuts(cohort.only("train", "validation"), accepted=accept_shortcuts)

    announce(settings.canvas, preset)
    inputs = Inputs.fit(cohort, settings)
    torch.manual_seed(settings.seed)
    # The encoder may fail to load, which should show before all the priors are aligned.
    module = RiskModule(settings, weights_file, factors=len(inputs.names))
    data = RiskData(cohort, settings, aligner, inputs)
    run = TrainingRun(out, settings.epochs, settings.seed, patience=settings.patience, trainer=trainer)
    _fit(run, module, data, _identity(cohort, data, weights_file))

    card = RiskCard(
        trained_on=_trained_on(cohort, aligner, shortcuts),
        settings=settings,
        regnet=aligner.card if aligner else None,
        factors=inputs.factors,
        bilateral=inputs.bilateral.card.model_dump() if inputs.bilateral else None,
    )
    model = RiskModel(card, module.network, aligner, inputs.bilateral)
    if not run.is_first_process:
        return model
    model = model.calibrated(data, screening=shows_absolute_risk(cohort.info.sampling, cohort.exams))
    if out is not None:
        model.save(out)
        run.discard_checkpoints()
    say(_meaning(model.card))
    return model
