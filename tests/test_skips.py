"""Under `make test`, a test that is skipped for want of a package fails."""

import shutil

from tests.support.programs import HOME, python, write


def test_only_listed_skips_pass(tmp_path):
    shutil.copy(HOME / "conftest.py", tmp_path)
    write(tmp_path / "test_module.py", "import pytest; pytest.importorskip('no_such_reference')")
    source = """
        import pytest

        def test_missing():
            pytest.importorskip("no_such_reference")

        def test_listed():
            pytest.skip("there is no GPU")
    """
    write(tmp_path / "test_functions.py", source)
    finished = python("-m", "pytest", "--strict-skips", "--continue-on-collection-errors", cwd=tmp_path)
    assert "1 failed, 1 skipped, 1 error" in finished.stdout
