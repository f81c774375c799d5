import os
import uuid

import pytest

from tests.support import needs

PROVIDER_VARIABLES = (
    "SEAROOM_",
    "OPENAI_",
    "ANTHROPIC_",
    "AZURE_",
    "GEMINI_",
    "OPENROUTER_",
    "VLLM_",
    "OLLAMA_",
    "GOOGLE_API_KEY",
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


@pytest.fixture
def postgres_url():
    """An empty schema of its own, on the server that `scripts/services.sh` starts."""
    server = os.environ.get("SEAROOM_TEST_POSTGRES")
    needs(server, "needs PostgreSQL: see scripts/services.sh")
    import psycopg

    schema = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
        yield f"{server}?options=-csearch_path%3D{schema},public"
        connection.execute(f"DROP SCHEMA {schema} CASCADE")


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def store(request):
    """The URL of each kind of store."""
    return "memory://" if request.param == "memory" else request.getfixturevalue(f"{request.param}_url")
