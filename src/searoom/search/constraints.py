"""A constraint problem as data, so that a model can write one and nothing it writes is run.

Each rule has a `holds` method in plain Python. It shares nothing with the solver's encoding, and checks it.
Docstrings and descriptions here are part of the JSON schema that a model reads.
"""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from searoom.core.errors import UsageError, suggest

MAX_NUMBER = 10**12
MAX_ITEMS = 10_000
MAX_PAIRS = 100_000
MAX_JSON = 5_000_000
OPERATORS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}

Number = Annotated[int, Field(ge=-MAX_NUMBER, le=MAX_NUMBER)]
Values = Mapping[str, Any]
Use = tuple[str, Sequence[int | str] | None]
"""A variable, and the values that it is compared with; or None where it must be a number."""


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Variable(Part):
    """A whole number from `low` to `high`, or one of `options`. For yes or no, use 0 to 1."""

    name: str = Field(min_length=1)
    low: Number | None = None
    high: Number | None = None
    options: list[str] = Field(default=[], max_length=MAX_ITEMS)

    @model_validator(mode="after")
    def _has_a_domain(self) -> Self:
        if self.options and (self.low is not None or self.high is not None):
            raise ValueError(f'"{self.name}" has both options and bounds. Give one or the other.')
        if len(set(self.options)) < len(self.options):
            raise ValueError(f'"{self.name}" lists an option twice.')
        if not self.options and (self.low is None or self.high is None or self.low > self.high):
            raise ValueError(f'"{self.name}" needs options, or a low and a high with low <= high.')
        return self

    def allows(self, value: Any) -> bool:
        if self.low is None or self.high is None:
            return value in self.options
        return isinstance(value, int) and self.low <= value <= self.high

    def __str__(self) -> str:
        domain = "one of " + ", ".join(self.options) if self.options else f"from {self.low} to {self.high}"
        return f"{self.name} is {domain}"


class Scaled(Part):
    times: Number
    variable: str


Sum = Annotated[
    list[Number | str | Scaled],
    BeforeValidator(lambda terms: terms if isinstance(terms, list | tuple) else [terms]),
    Field(max_length=MAX_ITEMS, description="Numbers and variables, added up."),
]


def total(terms: Sum, values: Values) -> Any:
    return sum(
        term.times * values[term.variable]
        if isinstance(term, Scaled)
        else (values[term] if isinstance(term, str) else term)
        for term in terms
    )


def _numbers(terms: Sequence[int | str | Scaled]) -> Iterator[Use]:
    for term in terms:
        if not isinstance(term, int):
            yield term if isinstance(term, str) else term.variable, None


class Compare(Part):
    kind: Literal["compare"]
    left: Sum
    op: Literal["==", "!=", "<", "<=", ">", ">="]
    right: Sum

    def uses(self) -> Iterator[Use]:
        return _numbers([*self.left, *self.right])

    def holds(self, values: Values) -> bool:
        return bool(OPERATORS[self.op](total(self.left, values), total(self.right, values)))


class Member(Part):
    kind: Literal["in", "not_in"]
    variable: str
    values: list[Number | str] = Field(max_length=MAX_ITEMS)

    def uses(self) -> Iterator[Use]:
        yield self.variable, self.values

    def holds(self, values: Values) -> bool:
        return (values[self.variable] in self.values) == (self.kind == "in")


Condition = Annotated[Compare | Member, Field(discriminator="kind")]


class Either(Part):
    """In at least one case, every condition is true."""

    kind: Literal["either"]
    cases: list[list[Condition]] = Field(min_length=1, max_length=MAX_ITEMS)

    def uses(self) -> Iterator[Use]:
        return (use for case in self.cases for condition in case for use in condition.uses())

    def holds(self, values: Values) -> bool:
        return any(all(condition.holds(values) for condition in case) for case in self.cases)


class AllDifferent(Part):
    kind: Literal["all_different"]
    variables: list[str] = Field(max_length=MAX_ITEMS)

    def uses(self) -> Iterator[Use]:
        return ((name, ()) for name in self.variables)

    def holds(self, values: Values) -> bool:
        return len({values[name] for name in self.variables}) == len(self.variables)


class Interval(Part):
    start: Number | str
    length: Number = Field(ge=1)
    present: str | None = Field(
        default=None, description="A variable. When it is 0, this does not take place."
    )

    def uses(self) -> Iterator[Use]:
        return _numbers([self.start, self.present or 0])

    def begins(self, values: Values) -> int:
        return values[self.start] if isinstance(self.start, str) else self.start

    def happens(self, values: Values) -> bool:
        return not self.present or values[self.present] != 0


class NoOverlap(Part):
    """The intervals overlap neither each other nor a `busy` one. Busy ones may overlap each other."""

    kind: Literal["no_overlap"]
    intervals: list[Interval] = Field(max_length=1000)
    busy: list[Interval] = Field(default=[], max_length=1000)

    def uses(self) -> Iterator[Use]:
        return (use for each in [*self.intervals, *self.busy] for use in each.uses())

    def holds(self, values: Values) -> bool:
        own, busy = (
            sorted((at := each.begins(values), at + each.length) for each in group if each.happens(values))
            for group in (self.intervals, self.busy)
        )
        return all(first[1] <= second[0] for first, second in pairwise(own)) and not any(
            start < until and since < end for start, end in own for since, until in busy
        )


class Visit(Interval):
    place: str


class Route(Part):
    """One traveller makes the visits in some order, with time to travel from each to the next."""

    kind: Literal["route"]
    visits: list[Visit] = Field(max_length=200)
    travel: dict[str, dict[str, Annotated[Number, Field(ge=0)]]] = Field(
        description="travel[a][b] is the time from a to b. A leg that is not listed cannot be travelled."
    )
    origin: str | None = Field(default=None, description="Where the traveller is at the time `departs`.")
    departs: Number = 0

    @model_validator(mode="after")
    def _knows_its_places(self) -> Self:
        # A misspelt place would otherwise pass for one that cannot be reached.
        known = {*self.travel, *(place for legs in self.travel.values() for place in legs)}
        places = dict.fromkeys([*(visit.place for visit in self.visits), *filter(None, [self.origin])])
        if len(places) > 1 and (unknown := [place for place in places if place not in known]):
            raise ValueError(f'"{unknown[0]}" is not in travel.{suggest(unknown[0], known)}')
        return self

    def uses(self) -> Iterator[Use]:
        return (use for visit in self.visits for use in visit.uses())

    def leg(self, here: str | None, there: str) -> int | None:
        return 0 if here is None else self.travel.get(here, {}).get(there, 0 if here == there else None)

    def holds(self, values: Values) -> bool:
        here, now = self.origin, self.departs if self.origin else -MAX_NUMBER
        for visit in sorted(self.visits, key=lambda visit: visit.begins(values)):
            if visit.happens(values):
                if (leg := self.leg(here, visit.place)) is None or now + leg > visit.begins(values):
                    return False
                here, now = visit.place, visit.begins(values) + visit.length
        return True


Rule = Annotated[Compare | Member | Either | AllDifferent | NoOverlap | Route, Field(discriminator="kind")]


class Constraint(Part):
    says: str = Field(min_length=1, description="The requirement, in the user's own words.")
    rule: Rule
    when: list[Condition] = Field(default=[], description="The rule applies only if all of these are true.")
    weight: Number | None = Field(default=None, ge=1, description="Only for a wish: how much it matters.")

    def uses(self) -> Iterator[Use]:
        for part in (self.rule, *self.when):
            yield from part.uses()

    def holds(self, values: Values) -> bool:
        return self.rule.holds(values) or not all(condition.holds(values) for condition in self.when)


class Objective(Part):
    direction: Literal["minimize", "maximize"]
    terms: Sum


class ConstraintProblem(Part):
    """A checked problem for `solve`. Made by `parse`, from the JSON form that the manual describes."""

    model_config = ConfigDict(
        json_schema_extra={
            "description": "Constraints with no weight must hold. Wishes come next, and the objective last."
        }
    )
    """Internal. The description is what a model reads."""

    variables: list[Variable] = Field(min_length=1, max_length=MAX_ITEMS)
    """Internal."""
    constraints: list[Constraint] = Field(max_length=MAX_ITEMS)
    """Internal."""
    objective: Objective | None = None
    """Internal."""

    @classmethod
    def parse(cls, data: ConstraintProblem | Mapping[str, Any] | str | bytes) -> ConstraintProblem:
        """Read a problem from `data`, JSON or a dictionary. The error lists what is wrong, and where."""
        try:
            if not isinstance(data, str | bytes):
                return cls.model_validate(data)
            if len(data) > MAX_JSON:
                raise UsageError(f"The problem is longer than {MAX_JSON:,} characters. Split it into parts.")
            if isinstance(data, bytes):
                from json import detect_encoding

                data = data.decode(detect_encoding(data))
            return cls.model_validate_json(data.removeprefix("\ufeff"))
        except UnicodeDecodeError as error:
            raise UsageError(f"The problem is not readable text ({error}). Save it as UTF-8.") from None
        except ValidationError as error:
            faults = [
                f"{'.'.join(map(str, each['loc'])) or 'problem'}: {each['msg'].removeprefix('Value error, ')}"
                for each in error.errors()[:8]
            ]
            raise UsageError("The problem is malformed.\n" + "\n".join(f[:500] for f in faults)) from None

    def check(self, values: Values) -> list[str]:
        """What is wrong with these `values`, whoever chose them: nothing, if they are a solution."""
        if outside := [str(each) for each in self.variables if not each.allows(values.get(each.name))]:
            return outside
        broken = (each.says for each in self.constraints if not each.weight and not each.holds(values))
        return list(dict.fromkeys(broken))

    @model_validator(mode="after")
    def _is_small_enough(self) -> Self:
        rules = [constraint.rule for constraint in self.constraints]
        pairs = sum(len(rule.visits) ** 2 for rule in rules if isinstance(rule, Route))
        pairs += sum(len(rule.intervals) * len(rule.busy) for rule in rules if isinstance(rule, NoOverlap))
        if pairs > MAX_PAIRS:
            raise ValueError(
                f"It has more than {MAX_PAIRS:,} pairs of visits or intervals. Split it into parts."
            )
        return self

    @model_validator(mode="after")
    def _names_resolve(self) -> Self:
        known = {variable.name: set(variable.options) for variable in self.variables}
        if len(known) < len(self.variables):
            name = Counter(variable.name for variable in self.variables).most_common(1)[0][0]
            raise ValueError(f'Two variables are named "{name}".')
        for constraint in self.constraints:
            for name, values in constraint.uses():
                if fault := _misuse(known, name, values):
                    raise ValueError(f'In "{constraint.says}": {fault}')
        for name, values in _numbers(self.objective.terms if self.objective else []):
            if fault := _misuse(known, name, values):
                raise ValueError(f"In the objective: {fault}")
        return self


def _misuse(known: dict[str, set[str]], name: str, values: Sequence[int | str] | None) -> str | None:
    if name not in known:
        return f'there is no variable "{name}".{suggest(name, known)}'
    options = known[name]
    if values is None:
        return f'"{name}" is not a number. Test it with "in" or "not_in".' if options else None
    for value in values:
        if options and value not in options:
            return f'"{name}" has no option {value!r}.{suggest(str(value), options)}'
        if not options and isinstance(value, str):
            return f'"{name}" is a number, and cannot be {value!r}.'
    return None
