"""The two baselines, which align nothing."""

from mammo_risk.deep.nn.alignment.base import Alignment
from mammo_risk.deep.nn.maps import Maps
from mammo_risk.deep.nn.views import Views


class NoAlignment(Alignment):
    """The paper's NoAlign: the prior is seen, but not compared with the current image place by place."""

    evidence_kinds = ("current", "prior")

    def forward(self, maps: Maps, views: Views) -> Maps:
        return maps


class NoPriors(Alignment):
    """The model sees the current images alone."""

    evidence_kinds = ("current",)

    def priors(self, views: Views) -> None:
        return None

    def forward(self, maps: Maps, views: Views) -> Maps:
        return maps
