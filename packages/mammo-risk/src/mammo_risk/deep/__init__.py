"""The longitudinal risk model. It needs the `deep` extra."""

from importlib.util import find_spec

if not find_spec("mammo_register"):
    raise ImportError("mammo_risk.deep needs an extra: install mammo-risk[deep]")
