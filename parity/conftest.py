import sys

import pytest

# xtcocotools cannot be installed on Python 3.12 or later, and mmeval cannot be imported on 3.14.
collect_ignore = ["test_xtcocotools.py", "test_poses.py"] if sys.version_info >= (3, 12) else []
collect_ignore += ["test_semantic.py"] if sys.version_info >= (3, 14) else []


@pytest.fixture(scope="session", params=["files", "dicts"])
def folder(request, tmp_path_factory):
    """Where `Case.load` puts its files, or `None` for dicts. hotcoco reads the two in different ways."""
    return tmp_path_factory.mktemp("case") if request.param == "files" else None
