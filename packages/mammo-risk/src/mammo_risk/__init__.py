"""Risk models, metrics and reports. Only `mammo_risk.deep` needs torch."""
