import pytest

import topology


@pytest.fixture(scope="session")
def postgres():
    if not topology.INITDB:
        pytest.skip("PostgreSQL is not installed")
    with topology.postgres() as database:
        yield database
