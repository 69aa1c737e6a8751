import pytest

from support.network import network
from support.suite import Suite


@pytest.fixture
def suite(tmp_path):
    with network(tmp_path) as net:
        yield Suite(tmp_path / "project", net)
