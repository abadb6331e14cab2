"""The risk models that the alignment paper's experiments need, by the names of their folders."""

from mammo_apps.reproduce import published
from mammo_risk.deep.settings import RiskSettings

# The ``align`` of each model of table 1.
FIVE_MODELS = {
    "NoAlign": "none",
    "FeatAlign": "feat",
    "FeatAlignReg": "feat-reg",
    "ImgFeatAlign": "img-feat",
    "ImgAlign": "img",
}
SEPARATE = "FeatAlign-separate"

_USUAL_INVERSE_ALPHA = 100


def sweep_name(inverse_alpha: int) -> str:
    """Return the name of FeatAlign with α = 1 / ``inverse_alpha``. The usual α gives table 1's model."""
    if inverse_alpha == _USUAL_INVERSE_ALPHA:
        return "FeatAlign"
    return f"FeatAlign-alpha-{inverse_alpha}"


def settings_of_runs(base: RiskSettings) -> dict[str, RiskSettings]:
    """Return the settings of table 1's models, of the sweep of α and of `SEPARATE`, by the model's name.

    Each is ``base`` with one prior, fixed fusion, and the paper's ``align``, ``alpha`` and ``separate`` for
    that model. The other settings, such as the canvas and the epochs, are kept.
    """
    paper = base.replace(alpha=1 / _USUAL_INVERSE_ALPHA, priors=1, separate=False, fusion="fixed")
    runs = {name: paper.replace(align=align) for name, align in FIVE_MODELS.items()}
    for inverse_alpha in published.SWEEP:
        runs[sweep_name(inverse_alpha)] = paper.replace(align="feat", alpha=1 / inverse_alpha)
    runs[SEPARATE] = paper.replace(align="feat", separate=True)
    return runs
