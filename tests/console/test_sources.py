import re
from pathlib import Path

import searoom.server

SCRIPTS = sorted(Path(searoom.server.__file__).with_name("console").rglob("*.js"))
PARSERS = (
    r"innerHTML|outerHTML|insertAdjacentHTML|setHTML|parseHTML|DOMParser|Fragment|document\.write|srcdoc"
)


def test_no_script_can_turn_text_into_markup():
    assert SCRIPTS
    assert [each.name for each in SCRIPTS if re.search(PARSERS, each.read_text("utf-8"))] == []
