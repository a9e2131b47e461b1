"""Settings and fixtures that tests/ and parity/ share."""

import os
import re
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
# Shrinking a failed evaluation can take many minutes. `--hypothesis-profile=seeded` asks for it.
settings.register_profile("unshrunk", settings.get_profile("seeded"), phases=[Phase.explicit, Phase.generate])
settings.load_profile("unshrunk")

# How each reason starts for which a test may be skipped in a full environment, and whether it holds here.
_EXPECTED_SKIPS = {
    "HOTCOCO_DATA is not set": True,
    "there is no GPU": True,
    "only Windows": sys.platform != "win32",
    "xtcocotools cannot be installed": sys.version_info >= (3, 12),
    "mmeval cannot be imported": sys.version_info >= (3, 14),
    "could not import 'tomllib'": sys.version_info < (3, 11),
    "(?!could not import)": sys.platform != "linux",  # The system lacks fork, say, or /dev/full.
}


def pytest_addoption(parser):
    parser.addoption("--strict-skips", action="store_true", help="fail a test that is skipped for an unlisted reason")


def _with_strict_skips(report, config):
    if report.skipped and config.getoption("--strict-skips") and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if not any(re.match(start, reason) and holds for start, holds in _EXPECTED_SKIPS.items()):
            report.outcome = "failed"
            report.longrepr = f"Skipped for a reason that conftest.py does not list: {reason}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _with_strict_skips((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _with_strict_skips((yield), collector.config)


@pytest.fixture(scope="session")
def real_data():
    """The folder of real annotations. Tests skip when none is named, and fail when the named one is missing."""
    folder = os.environ.get("HOTCOCO_DATA")
    if not folder:
        pytest.skip("HOTCOCO_DATA is not set")
    assert (Path(folder) / "coco").is_dir(), f"HOTCOCO_DATA is {folder}, which does not hold the data"
    return Path(folder).resolve()
