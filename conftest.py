"""Settings and fixtures that tests/ and parity/ share."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
# Shrinking a failed evaluation can take many minutes. `--hypothesis-profile=seeded` asks for it.
settings.register_profile("unshrunk", settings.get_profile("seeded"), phases=[Phase.explicit, Phase.generate])
settings.load_profile("unshrunk")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real annotations. Tests skip when none is named, and fail when the named one is missing."""
    folder = os.environ.get("HOTCOCO_DATA")
    if not folder:
        pytest.skip("HOTCOCO_DATA is not set")
    assert (Path(folder) / "coco").is_dir(), f"HOTCOCO_DATA is {folder}, which does not hold the data"
    return Path(folder).resolve()
