import sys

import pytest

# The modules whose references are missing from this version of Python on. Any other that fails to import is an error.
_UNAVAILABLE = {
    "test_xtcocotools.py": ((3, 12), "xtcocotools cannot be installed on this Python"),
    "test_poses.py": ((3, 12), "xtcocotools cannot be installed on this Python"),
    "test_semantic.py": ((3, 14), "mmeval cannot be imported on this Python"),
}


class Unavailable(pytest.Module):
    def collect(self):
        pytest.skip(_UNAVAILABLE[self.path.name][1], allow_module_level=True)


def pytest_pycollect_makemodule(module_path, parent):
    if module_path.name in _UNAVAILABLE and sys.version_info >= _UNAVAILABLE[module_path.name][0]:
        return Unavailable.from_parent(parent, path=module_path)
    return None


@pytest.fixture(scope="session", params=["files", "dicts"])
def folder(request, tmp_path_factory):
    """Where `Case.load` puts its files, or `None` for dicts. hotcoco reads the two in different ways."""
    return tmp_path_factory.mktemp("case") if request.param == "files" else None
