"""The risk network's shape, and how it is trained."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from mammo_io import Canvas, Settings
from mammo_io.cohort import MAX_PRIORS

__all__ = ["PRESETS", "RiskSettings"]

Width = Annotated[int, Field(ge=1, le=2048)]

_PLAIN_NAME = re.compile(r"[\w.-]+")
# In the small preset these suit its own encoder only. With another, they are those of the paper.
_ENCODER_SETTINGS = {"encoder", "encoder_stage", "encoder_widths", "pretrained", "learning_rate"}


def is_plain_name(encoder: str) -> bool:
    """Return whether timm can read a name only as one of its models, and not as a place to fetch from."""
    return _PLAIN_NAME.fullmatch(encoder) is not None


class RiskSettings(Settings):
    """The risk network's shape and training. The defaults are the paper's, except that a sample is an exam.

    Attributes:
        align: Where the prior is aligned with the current image. ``none``: nowhere. ``feat``: in the
            feature maps, by a field that is learned; ``feat-reg`` also keeps that field smooth. ``img``: in
            the image. ``img-feat``: in the feature maps, by the images' field. ``attention``: implicitly.
            The first five are the paper's NoAlign, FeatAlign, FeatAlignReg, ImgAlign and ImgFeatAlign.
        priors: The most for each view. With 0 the model sees the current images alone, and ``align`` plays no
            part.
        fusion: ``fixed`` combines an exam's views and priors by ``pooling``; ``learned`` by attention.
            ``findings`` pools where the images look most like a mass, and fits a linear score exactly.
        asymmetry: Unless the fusion is fixed, also compare each breast with the other.
        bilateral: The scheme whose grey-value and optical-density score of each view is a further input.
        factors: Columns of the cohort, such as age, that are further inputs.
        difference: Between the current and the prior feature maps. The authors' code standardises them and
            takes the ``absolute`` value; the paper's is ``signed``.
        pooling: ``mean`` averages the difference over the map, and an exam's risks over its views. ``peak``
            takes the greatest difference where both images show tissue, and each feature's greatest value
            among the views, so that a small change in one breast is not averaged away.
        unit: What gets a risk and a loss. ``view`` is the paper's protocol.
        separate: For feature alignment: first train it on a frozen encoder, then freeze it and fit the risk.
        alpha: The weight of the aligned features' mean squared error.
        beta: For ``feat-reg``, the weight of the regulariser.
        folding_weight: The paper's λ: the weight of folding within that regulariser.
        canvas: The size at which the network sees images. Both sides must be multiples of 16.
        encoder: A timm name, a Hugging Face repository, a safetensors file, a folder with one, or one of our
            model folders. A trained model has the timm name of its architecture here.
        encoder_stage: The feature map after which it is cut. -1 is the last. ``None`` takes the last with
            cells of at most 16 pixels or, in a transformer, the one two thirds through.
        encoder_widths: For one of timm's ResNets: other channels for its stem and four stages.
        pretrained: Start from the encoder's published weights, which are downloaded once.
        normalisation: The mean and SD by which its input is scaled: ``mirai``'s for mammograms, as in the
            paper, or those that the ``encoder`` was published with.
        tissue_only: Stretch each breast's brightness to one range, and do not encode the background.
        frozen: Keep the encoder as it is. Each image is then encoded once, and its map is cached, unless
            ``align`` is ``img``.
        augment: While an encoder learns, turn and shift each sample a little, and vary its contrast.
        epochs: The most that training takes.
        batch_size: In current images, for each process. An exam counts as four.
        learning_rate: Adam's, at the start.
        encoder_rate: The encoder's learning rate, as a share of that.
        weight_decay: Adam's.
        patience: Epochs without a better validation score, after which training stops.
        decay_patience: The same, after which the learning rate halves.
        incidence: The share of women diagnosed in a year, in the population for which risks should hold.
        seed: Fixes all random choices.
    """

    align: Literal["none", "feat", "feat-reg", "img", "img-feat", "attention"] = "img"
    priors: int = Field(default=1, ge=0, le=MAX_PRIORS)
    fusion: Literal["fixed", "learned", "findings"] = "fixed"
    asymmetry: bool = False
    bilateral: Literal["two-stage", "elastic-net"] | None = None
    factors: tuple[str, ...] = ()
    difference: Literal["absolute", "signed"] = "absolute"
    pooling: Literal["mean", "peak"] = "mean"
    unit: Literal["exam", "view"] = "exam"
    separate: bool = False
    alpha: float = Field(default=0.01, ge=0)
    beta: float = Field(default=0.2, ge=0)
    folding_weight: float = Field(default=1e-5, ge=0)
    canvas: Canvas = Canvas(rows=1024, columns=512)
    encoder: str = Field(default="resnet18.tv_in1k", min_length=1)
    encoder_stage: int | None = -1
    encoder_widths: tuple[Width, Width, Width, Width, Width] | None = None
    pretrained: bool = True
    normalisation: Literal["mirai", "encoder"] = "mirai"
    tissue_only: bool = False
    frozen: bool = False
    augment: bool = False
    epochs: int = Field(default=100, ge=1)
    batch_size: int = Field(default=12, ge=1)
    learning_rate: float = Field(default=1e-4, gt=0)
    encoder_rate: float = Field(default=1, gt=0, le=1)
    weight_decay: float = Field(default=1e-5, ge=0)
    patience: int = Field(default=15, ge=1)
    decay_patience: int = Field(default=5, ge=1)
    incidence: float | None = Field(default=None, gt=0, le=0.2)
    seed: int = Field(default=0, ge=0)

    @classmethod
    def from_preset(
        cls, preset: str | None = None, config: str | Path | None = None, **changes: Any
    ) -> "RiskSettings":
        """Return a preset's settings, with changes.

        Some changes bring others, unless those are given too. A named ``encoder`` gets its own normalisation.
        In ``small`` it also gets the ``paper`` preset's stage, widths, pretraining and learning rate, as does
        a ``pretrained`` one. A fixed ``fusion``, or a ``unit`` of one view, turns ``asymmetry`` off.

        Args:
            preset: ``frozen``, ``small`` or ``paper``. By default ``paper`` with CUDA, else ``frozen``.
            config: A TOML file of settings, which outrank the preset's.
            **changes: Settings by name, which outrank both.
        """
        # The command's help shows these settings, and should not wait for torch.
        from mammo_register.networks import choose_preset, merge_changes

        base = PRESETS[choose_preset(preset, PRESETS)]
        changes = merge_changes(config, changes)
        implied: dict[str, Any] = {}
        if base.encoder_widths and ("encoder" in changes or changes.get("pretrained")):
            implied |= PRESETS["paper"].model_dump(include=_ENCODER_SETTINGS)
        if "encoder" in changes:
            implied["normalisation"] = "encoder"
        if changes.get("fusion") == "fixed" or changes.get("unit") == "view":
            implied["asymmetry"] = False
        return base.replace(**implied | changes)

    @field_validator("encoder", mode="before")
    @classmethod
    def _path_as_text(cls, encoder: object) -> object:
        return str(encoder) if isinstance(encoder, Path) else encoder

    @property
    def aligns_images(self) -> bool:
        """Whether it needs fields from an `Aligner`."""
        return self.priors > 0 and self.align in ("img", "img-feat")

    @property
    def aligns_features(self) -> bool:
        """Whether it learns a field between the feature maps."""
        return self.priors > 0 and self.align in ("feat", "feat-reg")

    @property
    def caches_maps(self) -> bool:
        """Whether each image is encoded only once. A warped prior differs for every later exam."""
        return self.frozen and not (self.priors > 0 and self.align == "img")

    @property
    def learns_by_steps(self) -> bool:
        """Whether the risk is trained in epochs. A ``findings`` head needs none, if all else is settled."""
        if self.fusion != "findings" or not self.frozen:
            return True
        learns_alignment = self.aligns_features and not self.separate
        return learns_alignment or (self.priors > 0 and self.align == "attention")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.separate and not self.aligns_features:
            raise ValueError("separate training is for align = feat or feat-reg")
        if self.asymmetry and (self.fusion == "fixed" or self.unit != "exam"):
            raise ValueError("asymmetry needs fusion = learned or findings, and unit = exam")
        if self.tissue_only and self.normalisation != "encoder":
            raise ValueError("tissue_only needs normalisation = encoder")
        if self.encoder_widths and self.pretrained:
            raise ValueError("an encoder with encoder_widths has no pretrained weights; name an encoder")
        return self


PRESETS = {
    "frozen": RiskSettings(
        canvas=Canvas(rows=560, columns=448, crop=True),
        encoder="facebook/dinov2-small",
        encoder_stage=None,
        normalisation="encoder",
        tissue_only=True,
        frozen=True,
        align="img-feat",
        priors=4,
        fusion="findings",
        asymmetry=True,
        # The rest count only if the encoder, the alignment or the fusion is changed to one that learns.
        pooling="peak",
        augment=True,
        epochs=10,
        batch_size=8,
        learning_rate=1e-3,
        encoder_rate=0.01,
        patience=3,
        decay_patience=2,
    ),
    "paper": RiskSettings(),
    "small": RiskSettings(
        canvas=Canvas(rows=128, columns=64, crop=True),
        encoder="resnet10t",
        encoder_stage=2,
        encoder_widths=(8, 16, 32, 64, 128),
        pretrained=False,
        pooling="peak",
        priors=4,
        fusion="learned",
        epochs=10,
        batch_size=32,
        learning_rate=2e-3,
        patience=5,
        decay_patience=3,
    ),
}
"""The risk model's settings by name: ``frozen``, on a pretrained encoder; ``paper``; and ``small``, which
needs no download."""
