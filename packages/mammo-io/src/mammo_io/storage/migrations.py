"""All that is known of older formats. Each function turns what a release stored into what is stored today.

``tests/released`` has files that those releases wrote.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # Pages and model cards need no pandas, which is slow to import.
    import pandas as pd

Description = dict[str, Any]

UNSIGNED_PAGE = rb"color: #1c2430; max-width: 62rem"  # In pages that do not name their generator.

# What a risk model was before each setting existed. Today's defaults play no part.
_RISK_SETTINGS_SINCE = {
    2: {
        "priors": 1,
        "difference": "absolute",
        "pooling": "mean",
        "unit": "exam",
        "separate": False,
        "encoder_widths": None,
    },
    3: {"fusion": "fixed", "asymmetry": False, "bilateral": None, "factors": []},
    5: {"normalisation": "mirai", "tissue_only": False, "frozen": False, "augment": False, "encoder_rate": 1},
}
_BILATERAL_SINCE_2 = {"scheme": "two-stage", "images": "both", "preset": "default"}


def migrate_model(card: Description) -> Description:
    """Return the parsed contents of a `model.json`, with the settings that its version lacked filled in.

    ``card`` is not changed, and its ``format_version`` is kept. Before version 4, a model cannot recognise
    its images.
    """
    version = card.get("format_version", 1)
    if card.get("kind") == "bilateral" and version < 2:
        return _BILATERAL_SINCE_2 | card
    if card.get("kind") != "risk" or not isinstance(card.get("settings"), dict):
        return card
    settings = card["settings"]
    for added_in, former_values in _RISK_SETTINGS_SINCE.items():
        if version < added_in:
            settings = former_values | settings
    return card | {"settings": settings}


def migrate_cohort_tables(version: int, tables: dict[str, "pd.DataFrame"]) -> dict[str, "pd.DataFrame"]:
    """Return a cohort's tables, by name and as text. A column that is absent will read as empty.

    ``version`` is the format in which ``tables`` were stored. They include ``images`` and ``exams``, and are
    not changed.
    """
    if version >= 2:
        return tables
    images = tables["images"]
    exams = tables["exams"]
    return tables | {
        "images": images.assign(sideways=images.get("sideways", "0")),
        "exams": exams.rename(columns={"died": "outcomes_died"}),  # It was a covariate like any other.
    }
