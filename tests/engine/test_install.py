import json
from types import SimpleNamespace

import pytest

from searoom.core import install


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
