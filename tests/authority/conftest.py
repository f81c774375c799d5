import time

import pytest

from tests.authority.bank import Bank


@pytest.fixture
def bank(store):
    return Bank(store)


@pytest.fixture(params=[0, 2], ids=["top", "grandchild"])
def depth(request):
    return request.param


@pytest.fixture
def wait_hours(monkeypatch):
    """Moves the wall clock on."""
    real, ahead = time.time, []
    monkeypatch.setattr(time, "time", lambda: real() + 3600 * sum(ahead))
    return ahead.append
