"""Risk models, metrics and reports. Only `mammo_risk.deep` needs torch."""

YEARS = (1, 2, 3, 4, 5)
