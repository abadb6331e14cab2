import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # Must be set before the kernels are imported.

settings.register_profile("seeded", deadline=None, derandomize=True, database=None, max_examples=50)
settings.register_profile("thorough", deadline=None, database=None, max_examples=1000)
settings.load_profile(os.environ.get("MAMMO_HYPOTHESIS", "seeded"))


@pytest.fixture(scope="session")
def shared():
    """The folder with real mammograms (`data/`) and other programs' results (`reference/`)."""
    if "MAMMO_TEST_DATA" not in os.environ:
        pytest.skip("MAMMO_TEST_DATA is not set")
    return Path(os.environ["MAMMO_TEST_DATA"])
