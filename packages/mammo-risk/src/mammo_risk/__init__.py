"""Risk models, metrics and reports. Only `mammo_risk.deep` needs torch."""

from mammo_risk.years import YEARS

__all__ = ["YEARS"]
