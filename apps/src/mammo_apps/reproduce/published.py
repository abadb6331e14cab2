"""The two papers' own results."""

from typing import NamedTuple


class Discrimination(NamedTuple):
    """A risk model's result on one data set. ``aucs`` is for years 1 to 5."""

    c_index: float
    aucs: tuple[float, float, float, float, float]


class SweepPoint(NamedTuple):
    """FeatAlign's result with one weight of alignment."""

    c_index: float
    folded_percent: float


class Classification(NamedTuple):
    """A bilateral scheme's result at its threshold, as shares."""

    accuracy: float
    sensitivity: float
    specificity: float


# The alignment paper.

# Table 1, by model and data set.
RISK = {
    "NoAlign": {
        "EMBED": Discrimination(0.636, (0.639, 0.641, 0.641, 0.647, 0.598)),
        "CSAW-CC": Discrimination(0.541, (0.542, 0.555, 0.556, 0.547, 0.557)),
    },
    "FeatAlign": {
        "EMBED": Discrimination(0.649, (0.642, 0.645, 0.654, 0.653, 0.658)),
        "CSAW-CC": Discrimination(0.570, (0.573, 0.582, 0.585, 0.585, 0.605)),
    },
    "FeatAlignReg": {
        "EMBED": Discrimination(0.641, (0.639, 0.648, 0.646, 0.635, 0.606)),
        "CSAW-CC": Discrimination(0.560, (0.563, 0.573, 0.578, 0.576, 0.604)),
    },
    "ImgFeatAlign": {
        "EMBED": Discrimination(0.661, (0.659, 0.662, 0.670, 0.659, 0.642)),
        "CSAW-CC": Discrimination(0.606, (0.618, 0.619, 0.627, 0.613, 0.639)),
    },
    "ImgAlign": {
        "EMBED": Discrimination(0.669, (0.674, 0.675, 0.681, 0.666, 0.656)),
        "CSAW-CC": Discrimination(0.613, (0.621, 0.624, 0.638, 0.640, 0.662)),
    },
}
# Table 2, by data set and measure.
REGISTRATION = {
    "EMBED": {"ncc_before": 0.745, "ncc_affine": 0.831, "ncc_final": 0.955, "folded_percent": 0.0016},
    "CSAW-CC": {"ncc_before": 0.783, "ncc_affine": 0.852, "ncc_final": 0.958, "folded_percent": 0.0129},
}
# On EMBED: the share of each model's field that is folded, in percent.
FOLDING = {"FeatAlign": 1.6273, "FeatAlignReg": 0.0025, "ImgFeatAlign": 0.0016}
# FeatAlign on EMBED, by 1/α.
SWEEP = {
    100: SweepPoint(0.649, 1.63),
    75: SweepPoint(0.651, 2.08),
    50: SweepPoint(0.632, 1.17),
    25: SweepPoint(0.607, 1.02),
}
# FeatAlign with its alignment trained separately, on EMBED.
SEPARATE_C_INDEX = 0.622


# The optical-density paper, on 30 test women. "od" is the optical-density image, and "gv" the grey values.

# Table II: the numbers of the features that were selected.
SELECTED = {
    "od": (52, 59, 60, 85, 86, 157, 175, 218, 219, 230),
    "gv": (59, 60, 100, 128, 136, 157, 158, 220, 253),
}
# Table III, by scheme and image. It leaves out AUCs of 0.5 or less.
AUC = {
    ("maximum", "gv"): "0.550 ± 0.105",
    ("minimum", "gv"): "0.660 ± 0.104",
    ("mean", "od"): "0.605 ± 0.107",
    ("mean", "gv"): "0.621 ± 0.105",
    ("one-stage", "od"): "0.646 ± 0.099",
    ("one-stage", "gv"): "0.669 ± 0.099",
    ("one-stage", "both"): "0.697 ± 0.098",
    ("two-stage", "both"): "0.816 ± 0.071",
}
# Table IV, likewise.
ACCURACY = {
    ("one-stage", "od"): Classification(0.633, 0.533, 0.733),
    ("one-stage", "gv"): Classification(0.633, 0.533, 0.733),
    ("one-stage", "both"): Classification(0.567, 0.533, 0.600),
    ("two-stage", "both"): Classification(0.800, 0.800, 0.800),
}
