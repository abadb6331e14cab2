"""The risk network's shape, and how it is trained."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from mammo_io import Canvas, Settings

Width = Annotated[int, Field(ge=1, le=2048)]


class RiskSettings(Settings):
    """The defaults are the paper's, except that a sample is an exam.

    Attributes:
        align: The paper's NoAlign, FeatAlign, FeatAlignReg, ImgAlign or ImgFeatAlign, or cross-attention.
        priors: The most for each view. With 0 the model sees the current images alone, and ``align`` plays no
            part.
        fusion: ``fixed`` combines an exam's views and priors by ``pooling``; ``learned`` by attention.
        asymmetry: Under learned fusion, also compare each breast with the other.
        bilateral: The scheme whose grey-value and optical-density score of each view is a further input.
        factors: Columns of the cohort, such as age, that are further inputs.
        difference: The authors' code standardises and takes the absolute value; the paper subtracts.
        pooling: ``mean`` averages the difference over the map, and an exam's risks over its views. ``peak``
            takes the greatest difference where both images show tissue, and each feature's greatest value
            among the views, so that a small change in one breast is not averaged away.
        unit: What gets a risk and a loss. ``view`` is the paper's protocol.
        separate: For feature alignment: first train it on a frozen encoder, then freeze it and fit the risk.
        alpha: The weight of the aligned features' mean squared error.
        beta: For ``feat-reg``, the weight of the regulariser.
        folding_weight: The paper's λ, within that.
        encoder: A timm model, cut after the feature map numbered ``encoder_stage``.
        encoder_widths: For one of timm's ResNets: other channels for its stem and four stages.
        batch_size: In current images. An exam counts as four.
        patience: Epochs without a better validation score, after which training stops.
        decay_patience: The same, after which the learning rate halves.
        incidence: The share of women diagnosed in a year, in the population for which risks should hold.
    """

    align: Literal["none", "feat", "feat-reg", "img", "img-feat", "attention"] = "img"
    priors: int = Field(default=1, ge=0, le=4)
    fusion: Literal["fixed", "learned"] = "fixed"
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
    # timm would read a name with a colon as a place to fetch from, which a stranger's model must not choose.
    encoder: str = Field(default="resnet18.tv_in1k", pattern=r"^[\w.-]+$")
    encoder_stage: int = -1
    encoder_widths: tuple[Width, Width, Width, Width, Width] | None = None
    pretrained: bool = True
    epochs: int = Field(default=100, ge=1)
    batch_size: int = Field(default=12, ge=1)
    learning_rate: float = Field(default=1e-4, gt=0)
    weight_decay: float = Field(default=1e-5, ge=0)
    patience: int = Field(default=15, ge=1)
    decay_patience: int = Field(default=5, ge=1)
    incidence: float | None = Field(default=None, gt=0, le=0.2)
    seed: int = Field(default=0, ge=0)

    @property
    def aligns_images(self) -> bool:
        """Whether it needs fields from an `Aligner`."""
        return self.priors > 0 and self.align in ("img", "img-feat")

    @property
    def aligns_features(self) -> bool:
        return self.priors > 0 and self.align in ("feat", "feat-reg")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.separate and not self.aligns_features:
            raise ValueError("separate training is for align = feat or feat-reg")
        if self.asymmetry and (self.fusion != "learned" or self.unit != "exam"):
            raise ValueError("asymmetry needs fusion = learned and unit = exam")
        if self.encoder_widths and self.pretrained:
            raise ValueError("an encoder with encoder_widths has no pretrained weights; name an encoder")
        return self


PRESETS = {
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
