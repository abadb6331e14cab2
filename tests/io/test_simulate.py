import json

import pytest

from mammo_io import InputError
from mammo_io.simulate import SimulationSettings, simulate


def test_settings_by_name_override_the_others_and_are_stored(tmp_path):
    simulate(str(tmp_path), women=1, rows=32, columns=32)
    simulate(str(tmp_path), SimulationSettings(women=5, rows=32, columns=32), women=2)
    stored = json.loads((tmp_path / "simulation.json").read_text())
    assert stored == {"format_version": 1, "women": 2, "seed": 0, "rows": 32, "columns": 32, "signal": 1}
    assert len((tmp_path / "outcomes.csv").read_text().splitlines()) == 1 + 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"women": 1, "sead": 2}, "did you mean seed"), ({}, "women"), ({"women": 1, "rows": 8}, "rows")],
)
def test_wrong_settings_are_refused_before_anything_is_written(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        simulate(tmp_path / "study", **settings)
    assert not any(tmp_path.iterdir())
