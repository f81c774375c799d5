import os
import uuid

import pytest

from tests.support import needs


@pytest.fixture
def temporal():
    address = os.environ.get("SEAROOM_TEST_TEMPORAL")
    needs(address, "needs Temporal: see scripts/services.sh")
    return address


@pytest.fixture
def queue():
    return f"test-{uuid.uuid4().hex}"
