import pytest


@pytest.fixture
def root(tmp_path):
    (folder := tmp_path.resolve() / "project").mkdir()
    return folder
