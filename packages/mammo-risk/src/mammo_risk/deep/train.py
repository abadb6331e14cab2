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
from mammo_register.networks import check_canvas, choose_preset, settings_for, weights_of
from mammo_register.networks.trainer import TrainingRun, announce, say
from mammo_risk.deep.borrowed import check_regnet, check_starting_point, load_regnet
from mammo_risk.deep.calibration import MIN_CASES, Calibration, can_calibrate
from mammo_risk.deep.continuing import continued_network, continued_settings, load_start
from mammo_risk.deep.data import RiskData, check_outcomes, outcome_column
from mammo_risk.deep.encoders import load_encoder
from mammo_risk.deep.inputs import Inputs
from mammo_risk.deep.linear_head import fit_head
from mammo_risk.deep.model import RiskCard, RiskModel
from mammo_risk.deep.nn.fusion.findings import FindingsFusion
from mammo_risk.deep.nn.network import RiskNetwork
from mammo_risk.deep.settings import PRESETS, RiskSettings
from mammo_risk.deep.training import AlignmentModule, RiskModule


def _check_incidence(cohort: Cohort, settings: RiskSettings) -> None:
    """Raise `InputError` if an ``incidence`` is set, but the validation women cannot calibrate a model."""
    if settings.incidence and outcome_column(cohort) == "label":
        raise InputError(f"{argument('incidence')} needs dates of diagnosis and follow-up, not labels")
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


def _trained_on(cohort: Cohort, shortcuts: tuple[str, ...], borrowed: list[TrainedOn]) -> TrainedOn:
    """Return what a model learned from. What its ``borrowed`` parts have seen, it has seen too.

    ``shortcuts`` are the facts that `check_shortcuts` found and the caller accepted.
    """
    own = TrainedOn.of(cohort, shortcuts=shortcuts)
    seen = frozenset().union(*(part.seen_images or () for part in (own, *borrowed)))
    return own.model_copy(update={"seen_images": seen})


def _inherit(trained_on: TrainedOn, earlier: TrainedOn) -> TrainedOn:
    """Add to a model's record what a reader must know of the model whose weights it started from."""
    shortcuts = tuple(dict.fromkeys(trained_on.shortcuts + earlier.shortcuts))
    simulated = trained_on.simulated or earlier.simulated
    # If the earlier model cannot tell whom it has seen, neither can this one.
    seen = None if earlier.seen_images is None else trained_on.seen_images
    return trained_on.model_copy(update={"shortcuts": shortcuts, "simulated": simulated, "seen_images": seen})


def _identity(cohort: Cohort, data: RiskData, network: RiskNetwork) -> str:
    """Return text that changes with all that a checkpoint depends on. ``network`` is as training finds it."""
    fixed_settings = data.settings.model_dump(exclude={"epochs", "incidence"})
    start = sha256()
    for _, array in sorted(weights_of(network).items()):
        start.update(array.tobytes())
    return f"{fixed_settings} {cohort.info.fingerprint} {data.samples.identity}{start.hexdigest()}"


def _fit_findings(cohort: Cohort, network: RiskNetwork, data: RiskData, *, continuing: bool) -> None:
    """Fit a `FindingsFusion` in place. A network that is ``continuing`` keeps its finder."""
    # scikit-learn takes a second to import, and no other fusion needs it.
    from mammo_risk.deep.finder import fit_finder

    settings = network.settings
    assert isinstance(network.fusion, FindingsFusion)
    if not continuing:
        network.fusion.finder.copy_(fit_finder(cohort.only("train"), network.encoder, settings.seed))
    numbers = data.train
    needs_validation = settings.learns_by_steps or outcome_column(cohort) == "event"
    if not needs_validation:  # There is then no epoch to choose, and no risk to calibrate.
        numbers = sorted(data.train + data.validation)
    penalty = fit_head(network, data, numbers, continuing=continuing)
    women = len(set(data.women[numbers]))
    say(f"Fitted a linear score to {women} women. Cross-validation chose the penalty {penalty:.3g}")


def _fit(cohort: Cohort, run: TrainingRun, network: RiskNetwork, data: RiskData, *, continuing: bool) -> None:
    """Train a network in place: a ``separate`` alignment, a ``findings`` head, and then the rest by steps."""
    settings = network.settings
    identity = _identity(cohort, data, network)
    if settings.separate:
        say("Training the alignment")
        run.fit(AlignmentModule(network.alignment), data, f"alignment {identity}")
        say("Training the risk")
    if settings.fusion == "findings":
        _fit_findings(cohort, network, data, continuing=continuing)
    if settings.learns_by_steps:
        module = RiskModule(settings, factors=len(data.inputs.names), network=network.train())
        run.fit(module, data, identity)


def _check_trainer(settings: RiskSettings) -> None:
    """Refuse settings under which a caller's Trainer would not run exactly one fit."""
    fit_count = settings.separate + settings.learns_by_steps
    if fit_count > 1:
        raise InputError(
            f"{argument('separate', True)} takes two fits, and a Trainer of yours serves only one"
        )
    if fit_count == 0:
        raise InputError(
            f"this model is fitted exactly, so a Trainer has nothing to do; leave out "
            f"{argument('trainer')}, or pass {argument('fusion', 'learned')}"
        )


def _checked_aligner(
    regnet: RegNetModel | None, cohort: Cohort, settings: RiskSettings, *, unrelated: bool
) -> RegNetModel | None:
    """Pass a MammoRegNet on, unless the settings have no use for it or `check_regnet` refuses it."""
    if regnet is None:
        return None
    if not settings.aligns_images:
        image_level = f"{argument('align', 'img')} or {argument('align', 'img-feat')}"
        raise InputError(f"{argument('regnet')} is only for {image_level}, with a prior")
    check_regnet(regnet, cohort, settings.canvas, unrelated=unrelated)
    return regnet


def _meaning(card: RiskCard) -> str:
    """Return a sentence or two on how far the model's risks can be taken."""
    if card.outcome == "label":
        meaning = "It gives one score, which ranks women. With case-control labels that is not a risk"
    elif card.calibration == Calibration():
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
    start_from: RiskModel | str | Path | None = None,
    unrelated_model: bool = False,
    accept_shortcuts: bool = False,
    overwrite: bool = False,
    trainer: Trainer | None = None,
    **changes: Any,
) -> RiskModel:
    """Train a model of risk from current and prior images.

    It is fitted to the training women, and chosen and calibrated on the validation women. No test woman is
    read. Progress is logged to ``mammo_register`` at the level INFO.

    Args:
        cohort: A cohort or its folder. With dates of diagnosis and follow-up the model gives five yearly
            risks, and with case-control labels one score.
        out: The folder to save the model in. A run that was stopped resumes from it.
        preset: As for `RiskSettings.from_preset`.
        config: As for `RiskSettings.from_preset`.
        settings: Whole settings, instead of a preset and a file.
        regnet: A MammoRegNet or its folder, to align the priors. The default method needs no training.
        unrelated_regnet: Vouch that ``regnet``, if it cannot tell, saw none of this cohort's test women.
        encoder_weights: A safetensors file of the pretrained encoder, instead of a download.
        start_from: A risk model or its folder, to go on training. Its settings hold, instead of a preset.
            Only those of training may change, such as ``epochs`` or ``frozen``.
        unrelated_model: Vouch that this model, or the one that ``encoder`` names, saw none of the cohort's
            test women, if it cannot tell.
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
    start = load_start(start_from)
    if encoder_weights:
        changes["pretrained"] = True
    if start:
        if preset or settings or regnet or encoder_weights:
            raise InputError(
                f"{argument('start_from')} brings its own preset, alignment and encoder; name none"
            )
        settings = continued_settings(start, config, changes)
    else:
        preset = preset if settings else choose_preset(preset, PRESETS)
        settings = settings_for(RiskSettings.from_preset, settings, preset, config, changes)
    check_canvas(settings.canvas)
    if trainer:
        _check_trainer(settings)
    cohort = Cohort.of(cohort)
    if out is not None:
        out = Path(out)
        _check_out(out, cohort, [regnet, encoder_weights, start_from, settings.encoder], overwrite=overwrite)
    check_outcomes(cohort)
    aligner = _checked_aligner(load_regnet(regnet), cohort, settings, unrelated=unrelated_regnet)
    _check_incidence(cohort, settings)
    shortcuts = check_shortcuts(cohort.only("train", "validation"), accepted=accept_shortcuts)

    announce(settings.canvas, preset)
    torch.manual_seed(settings.seed)
    earlier: TrainedOn | None  # What the weights that it starts from have learned from.
    if start:
        earlier = start.card.trained_on
        check_starting_point(earlier, cohort, "start_from", unrelated=unrelated_model)
        aligner = start.regnet
        inputs = start.inputs
        network = continued_network(start, settings)
        encoder_trained = start.card.encoder_trained
    else:
        encoder, earlier = load_encoder(settings, encoder_weights)
        if earlier:
            check_starting_point(earlier, cohort, "encoder", unrelated=unrelated_model)
        inputs = Inputs.fit(cohort, settings)
        network = RiskNetwork(settings, encoder=encoder, factors=len(inputs.names))
        encoder_trained = earlier is not None
    settings = network.settings
    data = RiskData(cohort, settings, aligner, inputs, network.encoder)
    run = TrainingRun(out, settings.epochs, settings.seed, patience=settings.patience, trainer=trainer)
    _fit(cohort, run, network, data, continuing=start is not None)

    borrowed = [part for part in (earlier, aligner.card.trained_on if aligner else None) if part]
    trained_on = _trained_on(cohort, shortcuts, borrowed)
    card = RiskCard(
        trained_on=_inherit(trained_on, earlier) if earlier else trained_on,
        settings=settings,
        regnet=aligner.card if aligner else None,
        factors=inputs.factors,
        bilateral=inputs.bilateral.card.model_dump() if inputs.bilateral else None,
        outcome=outcome_column(cohort),
        encoder_trained=encoder_trained or not settings.frozen,
    )
    model = RiskModel(card, network, aligner, inputs.bilateral)
    if not run.is_first_process:
        return model
    model = model.calibrated(data, screening=shows_absolute_risk(cohort.info.sampling, cohort.exams))
    if out is not None:
        model.save(out)
        run.discard_checkpoints()
    say(_meaning(model.card))
    return model
