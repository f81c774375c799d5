"""Which paths of a workspace an agent may not write, or not even see."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from searoom import ToolError
from searoom.harness.files import parents
from searoom.harness.snapshots import HOME

SECRETS = (
    ".env",
    ".env.{local,dev,development,staging,prod,production}",
    ".env.*.local",
    ".ssh",
    ".aws",
    ".gnupg",
    ".netrc",
)
_BESIDE_A_STORE = ("", "-wal", "-shm", "-journal")


def matcher(patterns: Sequence[str], *, fold: bool = False) -> Callable[[str], bool]:
    """Globs with `**` and braces. One with no slash matches a name at any depth."""
    from wcmatch import glob

    flags = glob.GLOBSTAR | glob.BRACE | glob.MATCHBASE | glob.DOTGLOB | glob.FORCEUNIX
    cleaned = [each.removeprefix("./").strip("/") for each in patterns]
    try:
        return glob.compile(cleaned, flags=flags | (glob.IGNORECASE if fold else 0)).match
    except Exception as error:
        raise ToolError(f"The glob cannot be used: {error}") from error


class Walls:
    """Letter case is ignored, because many file systems ignore it."""

    def __init__(self, protect: Sequence[str], hide: Sequence[str]) -> None:
        # Git runs what .git/hooks and .git/config name, outside any sandbox, and .git has other ways to both.
        self._protected = matcher([".git", *protect], fold=True)
        self._hidden = matcher([HOME, *hide], fold=True)
        self.policies = self.stores = frozenset[str]()

    def learn(self, root: Path, governing: Iterable[Path], store: Path | None) -> None:
        """Take in a run's policy files and store, wherever in the workspace they are."""
        for path in governing:
            spellings = (path.parent.resolve() / path.name, path.resolve())
            inside = (each.relative_to(root) for each in spellings if each.is_relative_to(root))
            names = {each.as_posix().casefold() for each in inside}
            if path == store:
                self.stores |= {name + suffix for name in names for suffix in _BESIDE_A_STORE}
            else:
                self.policies |= names

    def hides(self, path: str) -> bool:
        """Whether this very path is hidden. `check` looks at the folders above it too."""
        return path.casefold() in self.stores or self._hidden(path)

    def protects(self, path: str) -> bool:
        return path.casefold() in self.policies or self._protected(path)

    def forbids_writing(self, path: str) -> bool:
        return any(self.hides(each) or self.protects(each) for each in (*parents(path), path))

    def check(self, path: str, *, writing: bool = False) -> None:
        if any(map(self.hides, (*parents(path), path))):
            raise ToolError(f'"{path}" is private: it may be neither read nor written.')
        if writing and self.forbids_writing(path):
            raise ToolError(f'"{path}" is protected: only a person may change it.')
