"""The rule file: its shape, and its phrases as patterns."""

from __future__ import annotations

import math
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import regex
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from searoom import UsageError
from searoom.files import read_yaml

from .amounts import Amount, amounts

Risk = Literal["low", "medium", "high"]
SLOT = "\ue000"
"""Stands for the amount while a limit's phrase is matched. No clause can hold it, as it is not printable."""
_GAP = r"(?:[^\w;]+\w+){0,14}?[^\w;]+"

Phrases = Annotated[
    list[Annotated[str, Field(min_length=1, max_length=500)]],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    Field(max_length=100),
]


class _Shape(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _in_any_case(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            raise ValueError(f"expected a mapping with keys from {', '.join(cls.model_fields)}")
        keyed = {str(key).strip().lower(): item for key, item in value.items()}
        for key in sorted(keyed.keys() - cls.model_fields.keys()):
            raise ValueError(f'there is no key "{key:.40}". The keys are {", ".join(cls.model_fields)}')
        if len(keyed) < len(value):
            raise ValueError("a key is given twice")
        return {key: item for key, item in keyed.items() if item is not None}


class Rule(_Shape):
    id: str = Field(min_length=1, max_length=80)
    points: int = Field(ge=0, le=100)
    reason: str = Field(min_length=1)
    amendment: str = ""
    flag: Phrases = []
    require: Phrases = []
    limit: Phrases = []
    min: str = ""
    max: str = ""
    unless: Phrases = []

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if sum(map(bool, (self.flag, self.require, self.limit))) != 1:
            raise ValueError("give one of flag, require and limit")
        if bool(self.limit) != bool(self.min or self.max):
            raise ValueError("a limit needs min or max, and other rules take neither")
        for phrase in (*self.flag, *self.require, *self.limit, *self.unless):
            if phrase.count("{}") != (phrase in self.limit):
                raise ValueError(
                    f'"{phrase}": write {{}} once, for the amount, in the phrases of a limit only'
                )
            compiled(phrase)
        if len({each.unit for each in self.bounds.values()}) > 1:
            raise ValueError("min and max must both be periods, or both be percentages")
        if len(self.bounds) > 1 and self.bounds["min"].values > self.bounds["max"].values:
            raise ValueError("min is more than max")
        return self

    @cached_property
    def bounds(self) -> dict[str, Amount]:
        return {key: _bound(text) for key, text in (("min", self.min), ("max", self.max)) if text}

    @cached_property
    def patterns(self) -> list[regex.Pattern[str]]:
        return [compiled(each) for each in self.flag or self.require or self.limit]

    @cached_property
    def exceptions(self) -> list[regex.Pattern[str]]:
        return [compiled(each) for each in self.unless]


class Rules(_Shape):
    party: str = Field("", max_length=200)
    """Whose side the model takes."""
    medium: int = Field(20, ge=0, le=100)
    high: int = Field(50, ge=0, le=100)
    rules: list[Rule] = Field(min_length=1, max_length=500)

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.medium > self.high:
            raise ValueError(f"medium ({self.medium}) is more than high ({self.high})")
        ids = [rule.id for rule in self.rules]
        for each in (each for each in ids if ids.count(each) > 1):
            raise ValueError(f'two rules have the id "{each}"')
        return self

    def risk(self, score: int) -> Risk:
        return "high" if score >= self.high else "medium" if score >= self.medium else "low"


def load(path: Path) -> Rules:
    data = read_yaml(path)
    try:
        return Rules.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        place = [str(part) for part in first["loc"]]
        if len(place) > 1:
            place[:2] = [f"rule {int(place[1]) + 1}"]
        cause = first["msg"].removeprefix("Value error, ").replace("Field required", "it is missing")
        raise UsageError(f"{', '.join([str(path), *place[:2]])}: {cause}.") from None


def compiled(phrase: str) -> regex.Pattern[str]:
    """`a|b` is either word, `*` any ending, `...` up to 14 words, `{}` an amount, and `/x/` a regex."""
    if len(phrase) > 2 and phrase[0] == phrase[-1] == "/":
        source = phrase[1:-1].replace("{}", SLOT)
        # A search can be timed out, but compiling cannot, and it unrolls counted repeats.
        counts = regex.findall(r"\{(\d+)", regex.sub(r"\s", "", source))
        if math.prod(int(each) or 1 for each in counts) > 10_000 or regex.search(r"\(\?[\w-]*x", source):
            raise ValueError(f'"{phrase}" is verbose, or has too many counted repeats. Simplify it')
    else:
        parts = [part.split() for part in regex.split(r"\.\.\.|…", phrase.replace("{}", f" {SLOT} "))]
        source = _GAP.join(r"[^\w;]{0,5}".join(map(_word, words)) for words in parts if words)
        source = rf"(?<!\w){source}(?!\w)".replace(r"[^\w;]", rf"[^\w;{SLOT}]")
    try:
        pattern = regex.compile(source, regex.IGNORECASE)
        if pattern.search("", timeout=1):
            raise ValueError(f'"{phrase}" matches any text')
    except (regex.error, RecursionError, MemoryError, TimeoutError) as error:
        raise ValueError(f'"{phrase}" is not a usable regular expression: {error}') from None
    return pattern


def _word(word: str) -> str:
    spelled = {"*": r"\w*", "|": "|", "-": "[-‐– ]?", "'": "['’]", "’": "['’]", '"': '["“”]'}
    return f"(?:{''.join(spelled.get(each) or regex.escape(each) for each in word.strip('|'))})"


def _bound(text: str) -> Amount:
    found = next(amounts(text), None)
    if found is None or (found.start, found.end) != (0, len(text)):
        raise ValueError(f'"{text}" is not a period or a percentage. Write "30 days", "1 year" or "1.5%"')
    return found
