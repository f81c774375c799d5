import json
from types import SimpleNamespace

import pytest

from searoom.core import install


@pytest.fixture(autouse=True)
def activated(monkeypatch):
    monkeypatch.setattr(install.sys, "executable", "/env/bin/python")
    monkeypatch.setattr(install.shutil, "which", lambda _: "/env/bin/pip")
    monkeypatch.setattr(install, "find_spec", lambda _: True)


@pytest.mark.parametrize(
    ("origin", "command"),
    [
        ({"url": "FOLDER/searoom.whl", "archive_info": {}}, "pip install 'FOLDER/searoom.whl[solve]'"),
        ({"url": "FOLDER", "dir_info": {"editable": True}}, "pip install -e 'FOLDER[solve]'"),
        (
            {"url": "https://git.example/searoom", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            "pip install 'searoom[solve] @ git+https://git.example/searoom@abc'",
        ),
        ({"url": "FOLDER/gone.whl", "archive_info": {}}, 'pip install ".[solve]" (in a Searoom checkout)'),
        ({}, 'pip install ".[solve]" (in a Searoom checkout)'),
    ],
)
def test_a_missing_extra_is_installed_from_where_searoom_came_from(origin, command, tmp_path, monkeypatch):
    folder = tmp_path / "my files"
    folder.mkdir()
    (folder / "searoom.whl").touch()
    recorded = json.dumps(origin).replace("FOLDER", folder.as_uri())
    monkeypatch.setattr(
        install.metadata, "distribution", lambda _: SimpleNamespace(read_text=lambda _: recorded)
    )
    assert install.install_command("solve") == command.replace("FOLDER", str(folder))


def test_the_command_installs_into_this_python_whatever_is_on_the_path(monkeypatch):
    monkeypatch.setattr(install.shutil, "which", lambda _: "/usr/bin/pip")
    assert install.install_command("solve").startswith("/env/bin/python -m pip install ")
    monkeypatch.setattr(install, "find_spec", lambda _: None)
    assert install.install_command("solve").startswith("uv pip install --python /env/bin/python ")
