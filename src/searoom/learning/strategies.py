"""Which strategy suits which kind of task: a bandit whose probabilities change only by promotion."""

from __future__ import annotations

import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from math import sqrt
from random import Random
from statistics import fmean, stdev
from typing import NamedTuple

from searoom import Context, Planner, UsageError
from searoom.core.checks import at_least
from searoom.core.errors import suggest
from searoom.core.values import Args, shorten
from searoom.learning.learner import Candidate, Desk
from searoom.learning.shelf import Part
from searoom.planners.consulting import tools_of

RECENT = 20_000
DRAWS = 400
Table = Mapping[str, Mapping[str, float]]


class _Pull(NamedTuple):
    key: int
    run: str
    user: str
    kind: str
    strategy: str
    probability: float
    reward: float


class Strategies:
    """Ways to do the job, of which each run gets one. Planners read its name in `context.notes["strategy"]`.

    Args:
        options: Names, or a mapping from each name to text for the instructions, or to a planner that takes
            the place of the agent's.
        kind: Sorts a task into one of a few categories, from the first step's context.
        default: What to use until there is evidence. Without one, all are equally likely.
        explore: The share of runs that try a strategy at random, whatever has been learned.
        min_runs: How many newly scored runs a candidate takes.
    """

    _name = "strategies"

    def __init__(
        self,
        options: Sequence[str] | Mapping[str, str | Planner],
        *,
        kind: Callable[[Context], str] | None = None,
        default: str | None = None,
        explore: float = 0.1,
        min_runs: int = 100,
    ) -> None:
        self._options = dict(options) if isinstance(options, Mapping) else dict.fromkeys(options, "")
        named = all(isinstance(name, str) and name and name.isprintable() for name in self._options)
        if isinstance(options, str) or len(self._options) < 2 or not named:
            raise UsageError('Strategies needs two or more names, such as Strategies(["restart", "revert"]).')
        for name, way in self._options.items():
            if not isinstance(way, str) and (isinstance(way, type) or not hasattr(way, "plan")):
                raise UsageError(f'The strategy "{name}" must be text or a planner, not {way!r:.100}.')
        if default is not None and default not in self._options:
            raise UsageError(f'There is no strategy "{default}".{suggest(str(default), self._options)}')
        if kind is not None and not callable(kind):
            raise UsageError(f"Strategies(kind={kind!r:.100}): give a function of the context.")
        at_least("explore", explore, 0.01, most=1)
        at_least("min_runs", min_runs, 10, whole=True, most=RECENT)
        self._kind, self._default, self._explore, self._min_runs = kind, default, explore, min_runs
        self._tools = tools_of(*(way for way in self._options.values() if not isinstance(way, str)))

    def _chances(self, table: Table, kind: str) -> dict[str, float]:
        """A table only weighs what is listed here: any other name in it is ignored."""
        liked = {name: max(table.get(kind, {}).get(name, 0.0), 0.0) for name in self._options}
        if not any(liked.values()):
            liked = {name: float(self._default in (None, name)) for name in self._options}
        total, floor = sum(liked.values()), self._explore / len(liked)
        return {name: floor + (1 - self._explore) * weight / total for name, weight in liked.items()}

    def _choose(self, parts: Sequence[Part], context: Context, random: Random) -> Args:
        kind = shorten(str(self._kind(context)), 100).replace("\0", " ") if self._kind else ""
        chances = self._chances(_table(parts), kind)
        [name] = random.choices(list(chances), list(chances.values()))
        return {"kind": kind, "strategy": name, "probability": chances[name]}

    async def _propose(self, desk: Desk) -> Candidate | str:
        rows = await desk.shelf.sql.execute(
            "SELECT key, run_id, user_id, kind, strategy, probability, reward FROM playbook_runs"
            " WHERE agent = ? AND key > ? AND reward IS NOT NULL ORDER BY key DESC LIMIT ?",
            *(desk.agent.name, desk.shelf.head.since, RECENT),
        )
        pulls = [pull for pull in map(_Pull._make, rows) if pull.strategy in self._options]
        # Waiting for a fifth more evidence keeps the number of attempts, and so the bar, low.
        fresh, needed = sum(pull.key > desk.asked for pull in pulls), max(self._min_runs, len(pulls) // 6)
        if fresh < needed:
            return f"{needed - fresh:,} more scored runs are needed for a candidate ({fresh:,} of {needed:,})"

        live, held = _table(desk.live), self._held_out_gains(pulls, _table(desk.live))
        gain, error = fmean(held), stdev(held) / sqrt(len(held))
        table = {**live, **self._fit(pulls)}
        users = defaultdict(set)
        for pull in pulls:
            users[pull.kind].add(pull.user)
        table = {kind: weights for kind, weights in table.items() if kind in users}
        lines = [
            f"strategy for {kind or 'any task'}: "
            + ", ".join(f"{name} {chance:.0%}" for name, chance in self._chances(table, kind).items())
            for kind in sorted(table)
        ]
        # An average over several people names nobody. A kind of task that one person brought may.
        alone = frozenset(user for kind in table if len(users[kind]) == 1 for user in users[kind])
        return Candidate(
            [Part({"table": table, "lines": lines}, users=alone)],
            gain > max(error, 0.005),
            f"estimated gain {gain:+.3f} ± {error:.3f} on {len(held):,} held-out runs",
        )

    def _held_out_gains(self, pulls: Sequence[_Pull], live: Table) -> list[float]:
        """Each run's estimate of the gain, by its logged probability, for a table fitted without its fold."""
        gains = []
        folds = [zlib.crc32(pull.run.encode()) % 3 for pull in pulls]
        for fold in range(3):
            rest = [pull for pull, own in zip(pulls, folds, strict=True) if own != fold]
            table = {**live, **self._fit(rest)}
            usual = fmean(pull.reward for pull in rest) if rest else 0.5
            kinds = {pull.kind for pull in pulls}
            chances = {kind: (self._chances(table, kind), self._chances(live, kind)) for kind in kinds}
            for pull, own in zip(pulls, folds, strict=True):
                if own == fold:
                    new, old = chances[pull.kind]
                    shift = new[pull.strategy] - old[pull.strategy]
                    gains.append(shift / pull.probability * (pull.reward - usual))
        return gains

    def _fit(self, pulls: Sequence[_Pull]) -> dict[str, dict[str, float]]:
        """Thompson sampling, worked out ahead: each strategy's chance of being the best for each kind."""
        kinds: dict[str, list[_Pull]] = defaultdict(list)
        for pull in pulls:
            kinds[pull.kind].append(pull)
        table, random = {}, Random(0)
        for kind, own in kinds.items():
            if len(own) < 3 * len(self._options):
                continue
            usual = fmean(pull.reward for pull in own)
            spread = sqrt(fmean((pull.reward - usual) ** 2 for pull in own)) + 1e-3
            beliefs = {
                name: _belief([p for p in own if p.strategy == name], usual, spread) for name in self._options
            }
            wins = Counter(max(beliefs, key=lambda name: random.gauss(*beliefs[name])) for _ in range(DRAWS))
            table[kind] = {name: wins[name] / DRAWS for name in self._options}
        return table


def _belief(pulls: Sequence[_Pull], usual: float, spread: float) -> tuple[float, float]:
    """A mean and its error. Inverse weights keep good times from being credited to the favourite."""
    if not pulls:
        return usual, spread
    weights = [1 / pull.probability for pull in pulls]
    count = sum(weights) ** 2 / sum(weight**2 for weight in weights)
    mean = fmean([pull.reward for pull in pulls], weights)
    return (mean * count + usual) / (count + 1), spread / sqrt(count + 1)


def _table(parts: Sequence[Part]) -> Table:
    return parts[0].data["table"] if parts else {}
