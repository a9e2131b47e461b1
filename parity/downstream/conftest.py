import pytest

from parity.downstream.samples import Samples


@pytest.fixture(scope="session")
def data(real_data, tmp_path_factory):
    return Samples(real_data, tmp_path_factory.mktemp("samples"))
