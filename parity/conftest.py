import pytest


@pytest.fixture(scope="session", params=["files", "dicts"])
def folder(request, tmp_path_factory):
    """Where `Case.load` puts its files, or `None` for dicts. hotcoco reads the two in different ways."""
    return tmp_path_factory.mktemp("case") if request.param == "files" else None
