import numpy as np
import pytest

from modelpick.server.app import warm_up
from tests.support.api import Api
from tests.support.serving import serving


@pytest.fixture(scope="session")
def server():
    with serving() as running:
        yield running


@pytest.fixture(scope="session")
def api(server):
    with server.client() as client:
        yield Api(client)


@pytest.fixture
def kernels():
    """For tests that call the compute layer directly."""
    warm_up()
    with np.errstate(all="ignore"):
        yield
