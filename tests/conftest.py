import os

import pytest

PROVIDER_VARIABLES = (
    "SEAROOM_",
    "OPENAI_",
    "ANTHROPIC_",
    "AZURE_",
    "GEMINI_",
    "OPENROUTER_",
    "VLLM_",
    "LLAMACPP_",
)


@pytest.fixture(autouse=True)
def no_real_keys_or_stores(monkeypatch):
    for name in list(os.environ):
        if name.startswith(PROVIDER_VARIABLES) and not name.startswith("SEAROOM_TEST_"):
            monkeypatch.delenv(name)


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path}/runs.db"


@pytest.fixture(params=["memory", "sqlite"])
def store(request, sqlite_url):
    """The URL of each kind of store."""
    return "memory://" if request.param == "memory" else sqlite_url
