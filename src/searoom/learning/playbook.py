"""A playbook as its owner sees it. All of this needs only the store, and not the agent's code."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from searoom import Forbidden, NotFound, Runtime, UsageError, User
from searoom.core.checks import at_least
from searoom.core.errors import suggest
from searoom.core.people import LOCAL, OPERATOR
from searoom.core.values import frozen
from searoom.learning.shelf import Shelf, Version


@frozen
class Point:
    """One version's results in one stretch of an agent's runs. Made by `Playbook.curve`."""

    position: int
    """How many runs the agent had made by the end of the stretch."""
    at: float
    """When the last of these runs started, as a Unix time."""
    version: int
    """The version's number."""
    runs: int
    """How many runs it served in the stretch."""
    scored: int
    """How many of those have a reward."""
    reward: float | None
    """Their mean reward, from 0 to 1."""


@frozen
class Standing:
    """What a playbook serves now. Made by `Playbook.standing`."""

    live: int
    """The live version's number."""
    pinned: bool
    """Whether that version is pinned."""
    owner: str
    """The id of the playbook's owner, or nothing."""
    candidate: int | None
    """The number of the version that is on trial, if one is."""
    progress: str
    """What the candidate is waiting for."""


class Playbook:
    """What an agent has learned, and its owner's controls over it.

    Each control takes `by`, who must be the owner or an operator if the playbook has an owner.

    Args:
        runtime: An open runtime on the agent's store.
        agent: The agent's name.
    """

    def __init__(self, runtime: Runtime, agent: str) -> None:
        self._runtime, self._db = runtime, runtime.journal.db
        self.agent = agent
        """The agent's name."""

    @staticmethod
    async def names(runtime: Runtime) -> list[str]:
        """The names of the agents that have a playbook.

        Args:
            runtime: An open runtime on the store.
        """
        return sorted(name for (name,) in await runtime.journal.db.execute("SELECT agent FROM playbooks"))

    async def standing(self) -> Standing:
        """Which version is live, and what any candidate is waiting for."""
        head = (await self._read()).head
        trial, progress = head.trial, ""
        if trial:
            progress = (
                trial.verdict().reason if trial.stage == "canary" else "it waits for the owner's approval"
            )
        return Standing(head.live, head.pinned, head.owner, trial.version if trial else None, progress)

    async def versions(self) -> list[Version]:
        """Every version, the oldest first, each with its history and how its runs went."""
        versions = await (await self._read()).versions()
        rows = await self._db.execute(
            "SELECT version, count(*), count(reward), avg(reward) FROM playbook_runs WHERE agent = ?"
            " GROUP BY version",
            self.agent,
        )
        totals = {number: {"runs": runs, "scored": n, "reward": mean} for number, runs, n, mean in rows}
        return [replace(each, **totals.get(each.number, {})) for each in versions]

    async def curve(self, *, points: int = 40) -> list[Point]:
        """The learning curve: the runs in equal stretches, with a point for each version in each.

        Args:
            points: The most stretches.
        """
        at_least("points", points, 1, whole=True, most=10_000)
        await self._read()
        rows = await self._db.execute(
            "SELECT stretch, max(place), max(started), version, count(*), count(reward), avg(reward) FROM ("
            " SELECT started, version, reward, row_number() OVER w AS place,"
            f" ntile({points}) OVER w AS stretch"
            " FROM playbook_runs WHERE agent = ? WINDOW w AS (ORDER BY started, key)"
            ") AS placed GROUP BY stretch, version ORDER BY stretch, version",
            self.agent,
        )
        ends: dict[int, int] = {}
        for stretch, place, *_ in rows:
            ends[stretch] = max(place, ends.get(stretch, 0))
        return [Point(ends[stretch], *rest) for stretch, _, *rest in rows]

    async def show(self, version: int | None = None) -> list[str]:
        """What a version holds, as lines of text.

        Args:
            version: The default is the live one.
        """
        shelf = await self._read()
        found = await shelf.version(shelf.head.live if version is None else version)
        return [
            line
            for kind in sorted(found.parts)
            for part in await shelf.parts(found.parts[kind])
            for line in part.data["lines"]
        ]

    async def diff(self, version: int | None = None, *, against: int | None = None) -> list[str]:
        """What a version changes, as lines with `+` or `-`.

        Args:
            version: The default is the candidate, or else the live one.
            against: The version to compare it with. The default is its parent.
        """
        shelf = await self._read()
        head = shelf.head
        newest = head.trial.version if head.trial else head.live
        found = await shelf.version(newest if version is None else version)
        before = await self.show((found.parent or found.number) if against is None else against)
        after = await self.show(found.number)
        gone = [f"- {line}" for line in before if line not in after]
        return gone + [f"+ {line}" for line in after if line not in before]

    async def approve(self, version: int | None = None, *, by: User = LOCAL) -> int:
        """Let the waiting candidate start its canary or go live, and return its number.

        Args:
            version: The candidate that is meant, in case another has taken its place.
            by: Who asks.
        """
        async with self._edit(by) as shelf:
            trial = shelf.head.trial
            if trial is None or version not in (None, trial.version):
                raise UsageError(f'{_which(version)} of "{self.agent}" waits for approval.')
            if trial.stage == "canary":
                raise UsageError(f"Version {trial.version} has not passed: {trial.verdict().reason}.")
            if trial.stage == "passed":
                await shelf.promote("approved", by.id)
            else:
                trial.stage = "canary"
                await shelf.mark(trial.version, "canary", "approved", by.id)
            return trial.version

    async def reject(self, version: int | None = None, *, by: User = LOCAL, reason: str = "") -> int:
        """End the candidate's trial at any stage, and return its number.

        Args:
            version: The candidate that is meant, in case another has taken its place.
            by: Who asks.
            reason: Why, for the version's history.
        """
        async with self._edit(by) as shelf:
            trial = shelf.head.trial
            if trial is None or version not in (None, trial.version):
                raise UsageError(f'{_which(version)} of "{self.agent}" is on trial.')
            await shelf.end_trial(reason or "rejected by hand", by.id)
            return trial.version

    async def rollback(self, version: int | None = None, *, by: User = LOCAL, reason: str = "") -> int:
        """Go back to a version that has been live, and return its number.

        Args:
            version: The default is the live one's parent.
            by: Who asks.
            reason: Why, for the version's history.
        """
        async with self._edit(by) as shelf:
            target = (await shelf.version(shelf.head.live)).parent if version is None else version
            if target == shelf.head.live or (version is None and not target):
                raise UsageError(
                    f'"{self.agent}" is at version {shelf.head.live}, so there is nothing to undo.'
                )
            await _check_proven(shelf, target)
            await shelf.switch(target, "rolled back", reason or "rolled back by hand", by.id)
            return target

    async def pin(self, version: int | None = None, *, by: User = LOCAL) -> int:
        """Serve one version, with no trials and no rollback until `unpin`, and return its number.

        Args:
            version: One that has been live. The default is the live one.
            by: Who asks.
        """
        async with self._edit(by) as shelf:
            if version is not None and version != shelf.head.live:
                await _check_proven(shelf, version)
                await shelf.switch(version, "retired", "pinned", by.id)
            else:
                await shelf.end_trial("the playbook was pinned", by.id)
                await shelf.mark(shelf.head.live, "live", "pinned", by.id)
            shelf.head.pinned = True
            return shelf.head.live

    async def unpin(self, *, by: User = LOCAL) -> None:
        """Let the playbook change again.

        Args:
            by: Who asks.
        """
        async with self._edit(by) as shelf:
            if shelf.head.pinned:
                shelf.head.pinned = False
                await shelf.mark(shelf.head.live, "live", "unpinned", by.id)

    async def _read(self) -> Shelf:
        if self.agent not in (names := await self.names(self._runtime)):
            hint = suggest(self.agent, names) or " An agent gets one on its first run with `Learning`."
            raise NotFound(f'There is no playbook for "{self.agent}" in this store.{hint}')
        return await Shelf.read(self._db, self.agent)

    @asynccontextmanager
    async def _edit(self, by: User) -> AsyncIterator[Shelf]:
        if not isinstance(by, User):
            raise UsageError(f'by={by!r:.100} is not a User. Write User("ann").')
        await self._read()
        async with Shelf.edit(self._db, self.agent) as shelf:
            if (owner := shelf.head.owner) and by.id != owner and OPERATOR not in by.roles:
                raise Forbidden(
                    f'{by.id} may not change the playbook of "{self.agent}". Ask {owner}, or an operator.'
                )
            yield shelf
        await self._db.sync()


def _which(version: int | None) -> str:
    return "No candidate" if version is None else f"No version {version}"


async def _check_proven(shelf: Shelf, number: int) -> None:
    version = await shelf.version(number)
    if version.parent and all(change.status != "live" for change in version.history):
        raise UsageError(f"Version {number} has never been live. Only a trial can put it there.")
