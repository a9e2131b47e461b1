import pytest

from tests.support.ways_in import Way


@pytest.fixture(params=Way.NAMES)
def way(request, tmp_path):
    return Way(request.param, tmp_path)
