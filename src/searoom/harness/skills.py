"""What a project tells its agents: AGENTS.md at once, and Agent Skills folders on demand."""

from __future__ import annotations

import logging
import os
import re
from dataclasses import replace
from itertools import islice
from pathlib import Path

from searoom import Context, Decision, ToolError, UsageError, tool
from searoom.core.errors import suggest
from searoom.core.values import frozen
from searoom.files import read_text
from searoom.middleware import Middleware, NextStep, RunHandle

log = logging.getLogger("searoom")
CATALOGUE = "Skills. When a task fits one, call load_skill first and follow it:"
MAX_INSTRUCTIONS = 64_000
_HEADER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$\n?(.*)", re.DOTALL | re.MULTILINE)
_NAME = re.compile(r"[^\W_]+(?:-[^\W_]+)*")


@frozen
class Skill:
    name: str
    description: str
    file: Path


def project_instructions(root: str | os.PathLike[str] = ".") -> str:
    """The text of a project's AGENTS.md files, for an agent's instructions.

    Args:
        root: The folder. Files are read from the top of its git repository down to it, the nearest last.
    """
    start = Path(root).expanduser().resolve()
    folders = [start, *start.parents]
    top = next((each for each in folders if (each / ".git").exists()), start)
    parts = []
    for folder in reversed(folders[: folders.index(top) + 1]):
        if (path := _named(folder, "AGENTS.md")) is None:
            continue
        if not path.resolve().is_relative_to(top) or path.resolve().suffix.lower() != ".md":
            raise UsageError(
                f"{path} is a link to something other than the project's Markdown. Copy the text in."
            )
        if len(text := read_text(path).strip()) > MAX_INSTRUCTIONS:
            raise UsageError(f"{path} has over {MAX_INSTRUCTIONS:,} characters. Move some of it into skills.")
        parts += [f"From {Path(os.path.relpath(path, start)).as_posix()}:\n{text}"] if text else []
    return "\n\n".join(parts)


def _named(folder: Path, name: str) -> Path | None:
    """A file in any letter case."""
    spellings = (folder / each for each in (name, name.lower(), name.upper(), name.capitalize()))
    return next((path for path in spellings if os.path.isfile(path)), None)


def _parts(path: Path) -> tuple[str, str]:
    if not path.resolve().is_relative_to(path.parent.resolve()):
        raise UsageError(f"{path} is a link to a file outside its skill. Link the skill's folder instead.")
    if found := _HEADER.fullmatch(read_text(path)):
        return found[1], found[2].strip()
    raise UsageError(f"{path} must start with `name:` and `description:`, between two lines of `---`.")


def _read(path: Path) -> Skill:
    import yaml

    header = _parts(path)[0].replace("\N{NO-BREAK SPACE}", " ")
    # People write `description: Use when: ...`, which YAML refuses, and `#general`, where it stops.
    header = re.sub(r"(?m)^(description:)[ \t]+([^\s\"'|>\[{].*(?:: | #\S).*)$", r"\1 >-\n  \2", header)
    try:
        fields = yaml.load(header, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 2}" if mark else str(path)
        cause = getattr(error, "problem", None) or getattr(error, "reason", "it is nested too deeply")
        raise UsageError(f"{place}: the header is not YAML ({cause}).") from None
    fields = {str(key).lower(): value for key, value in fields.items()} if isinstance(fields, dict) else {}
    name, description = fields.get("name"), fields.get("description")
    if not (isinstance(name, str) and len(name) <= 64 and _NAME.fullmatch(name)):
        raise UsageError(
            f"{path} needs a `name:` of up to 64 letters, digits and hyphens, such as pdf-forms."
        )
    if not (isinstance(description, str) and 0 < len(description.strip()) <= 1024):
        raise UsageError(f"{path} needs a `description:` of up to 1,024 characters that says when to use it.")
    return Skill(name, " ".join(description.split()), path)


class Skills(Middleware):
    """Tells the model each skill's name and description, and brings `load_skill` for the rest.

    Args:
        folders: Skills, each with a SKILL.md, or folders of skills.
        strict: Raise for a broken skill. Otherwise it is logged as a warning, and left out.
    """

    def __init__(self, *folders: str | os.PathLike[str], strict: bool = True) -> None:
        self._skills: dict[str, Skill] = {}
        for folder in (Path(each).expanduser().absolute() for each in folders):
            if not folder.is_dir():
                raise UsageError(f"The skills folder {folder} does not exist.")
            places = [folder] if _named(folder, "SKILL.md") else sorted(folder.iterdir())
            for path in filter(None, (_named(place, "SKILL.md") for place in places)):
                try:
                    self._add(_read(path))
                except UsageError as error:
                    if strict:
                        raise
                    log.warning("A skill is left out. %s", error)
        lines = "".join(f"\n- {each.name}: {each.description}" for each in self._skills.values())
        self._catalogue = CATALOGUE + lines
        self.tools = [tool(self._load, name="load_skill", effect="read")] if self._skills else []

    def _add(self, skill: Skill) -> None:
        other = self._skills.setdefault(skill.name, skill)
        if other.file.resolve() != skill.file.resolve():
            raise UsageError(f'{skill.file} and {other.file} are both called "{skill.name}". Rename one.')

    def _load(self, name: str, file: str = "") -> str:
        """Read a skill's instructions, or one of its other files."""
        if (skill := self._skills.get(name)) is None:
            raise ToolError(f'There is no skill "{name}".{suggest(name, self._skills)}')
        folder = skill.file.parent.resolve()
        inside = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
        visible = (path.as_posix() for path in inside if not any(part[0] == "." for part in path.parts))
        names = sorted(islice((each for each in visible if each != skill.file.name), 1000))
        try:
            if file in ("", skill.file.name):
                more = f"\n\n[Its other files, in {folder}: {', '.join(names[:50])}]" if names else ""
                return _parts(skill.file)[1] + more
            file = file.removeprefix("./")
            if file not in names or not (folder / file).resolve().is_relative_to(folder):
                raise ToolError(f'The skill has no file "{file}".{suggest(file, set(names) - {file})}')
            return read_text(folder / file)
        except UsageError as error:
            raise ToolError(str(error)) from None

    async def wrap_step(self, run: RunHandle, context: Context, proceed: NextStep) -> Decision:
        if self._skills:
            context = replace(context, instructions=f"{context.instructions}\n\n{self._catalogue}".lstrip())
        return await proceed(context)
