"""Applies the rules to a contract's clauses. No model has a say in the score."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import regex

from searoom import UsageError

from .amounts import amounts
from .clauses import Clause
from .negation import is_negated, may_be_negated
from .rules import SLOT, Risk, Rule, Rules
from .statements import Statement, statements

RULE_SECONDS = 5.0
"""How long one rule may take on one contract."""

_Hit = tuple[str, str, bool]
"""The quotation, more to say about it, and whether it is negated."""

_IDIOM = re.compile(r"(?i)\b(?:(?:but|and|though) not limited to|not only|or not|without limitation)\b")
_UNDERSCORES = re.compile(r"(?<![^\W_])_++|(?<!_)_++(?![^\W_])")
"""Round a word, for emphasis or as a blank that was filled in. A pattern would take them for letters."""
_LEGAL = (
    r"agree(?:s|d|ments?)?|contracts?|licen[cs]e[ders]{0,2}",
    r"shall|must",
    r"part(?:y|ies)",
    r"here(?:by|in|of|to|under)|whereas|thereof",
    r"liab(?:le|ility|ilities)|damages|indemni\w+",
    r"warrant\w*",
    r"terminat\w+|breach\w*",
    r"laws?|courts?|jurisdiction",
    r"obligations?|terms|conditions|clauses?",
    r"invoices?|fees?|rent|salary",
)


@dataclass(frozen=True)
class Finding:
    rule: str
    points: int
    reason: str
    amendment: str
    clause: int | None = None
    """An index into the clauses, or `None` for one that is missing."""
    quote: str = ""


@dataclass(frozen=True)
class Assessment:
    score: int
    risk: Risk
    findings: list[Finding]
    negated: list[Finding]
    """Wording that a rule flags, but that the contract denies. It scores nothing, and reviewers see it."""
    clauses: list[Clause]


def assess(clauses: list[Clause], rules: Rules) -> Assessment:
    """Raises `UsageError` for a text that cannot be judged, so that it never passes as free of risk."""
    _expect_contract(" ".join(f"{each.title} {each.text}" for each in clauses))
    sections = [
        (title, [(at, said) for at, clause in under for said in statements(clause.text, clause.breaks)])
        for title, under in groupby(enumerate(clauses), lambda pair: pair[1].title)
    ]
    findings, negated = list[Finding](), list[Finding]()
    for rule in rules.rules:
        matcher, found = _Matcher(rule), list[Finding]()
        for title, section in sections:
            hits = [(at, *hit) for at, said in section for hit in matcher.hits(said)]
            # A heading is no proof that a clause is there, and counts only if the text under it is silent.
            if not (rule.require or hits):
                hits = [(section[0][0], *hit) for hit in matcher.hits(Statement(title))]
            for at, quote, detail, denied in dict.fromkeys(hits):
                finding = Finding(rule.id, rule.points, f"{rule.reason}{detail}", rule.amendment, at, quote)
                if not denied:
                    found.append(finding)
                elif rule.flag:
                    negated.append(finding)
        if not rule.require:
            findings += found
        elif not found:
            findings.append(Finding(rule.id, rule.points, rule.reason, rule.amendment))
    score = min(100, sum({each.rule: each.points for each in findings}.values()))
    findings.sort(key=lambda each: -each.points)
    return Assessment(score, rules.risk(score), findings, negated, clauses)


def _expect_contract(text: str) -> None:
    counts = [len(re.findall(rf"(?i)\b(?:{words})\b", text)) for words in _LEGAL]
    if sum(map(bool, counts)) < 4 or sum(counts) < len(text.split()) / 60:
        raise UsageError("it does not read like a contract in English. Have a person look at it.")


class _Matcher:
    def __init__(self, rule: Rule) -> None:
        self.rule, self.deadline = rule, time.thread_time() + RULE_SECONDS
        self.about_idiom = bool(_IDIOM.search(" ".join(rule.flag + rule.require)))

    def search(self, text: str, patterns: list[regex.Pattern[str]] | None = None) -> list[regex.Match[str]]:
        found: list[regex.Match[str]] = []
        try:
            for pattern in self.rule.patterns if patterns is None else patterns:
                if (left := self.deadline - time.thread_time()) <= 0:
                    raise TimeoutError
                found += pattern.finditer(text, overlapped=True, timeout=left, concurrent=True)
        except (TimeoutError, MemoryError):
            raise UsageError(f'the rule "{self.rule.id}" took too long on it. Simplify that rule.') from None
        return found

    def hits(self, said: Statement) -> list[_Hit]:
        """What its lead-in says alone is not found again in each item."""
        found = self._either_way(said.text)
        known = {hit[1:] for hit in self._either_way(said.lead)} if found and said.lead else set()
        return [hit for hit in found if hit[1:] not in known]

    def _either_way(self, text: str) -> list[_Hit]:
        """A risk counts whether the lines wrap or stand alone. A protection must hold on one line."""
        apart = [hit for line in text.split("\n") for hit in self._in(line)]
        if "\n" not in text or self.rule.require or not all(denied for _, _, denied in apart):
            return apart
        return list(self._in(text.replace("\n", " "))) or apart

    def _in(self, sentence: str) -> Iterator[_Hit]:
        hits = list(self._over_limit(sentence) if self.rule.limit else self._worded(sentence))
        if hits and not self.search(sentence, self.rule.exceptions):
            yield from hits

    def _worded(self, sentence: str) -> Iterator[_Hit]:
        # "Including but not limited to" negates nothing and limits nothing, unless a rule is about it.
        plain = _blanked(_UNDERSCORES, sentence if self.about_idiom else _blanked(_IDIOM, sentence))
        matches = self.search(plain)
        negated = may_be_negated if self.rule.require else is_negated
        standing = next((each for each in matches if not negated(plain, each)), None)
        if match := standing or next(iter(matches), None):
            yield _around(sentence, match.start()), "", standing is None

    def _over_limit(self, sentence: str) -> Iterator[_Hit]:
        """Negation is not minded here: "no later than 90 days" is 90 days."""
        plain = _blanked(_UNDERSCORES, sentence)
        for amount in amounts(plain):
            for key, bound in self.rule.bounds.items():
                least, most, edge = min(amount.values), max(amount.values), bound.values[0]
                if amount.unit != bound.unit or (most <= edge if key == "max" else least >= edge):
                    continue
                before = plain[max(0, amount.start - 400) : amount.start]
                after = re.sub(r"(?i)^['’]s\b", "", plain[amount.end : amount.end + 400])
                if any(SLOT in each[0] for each in self.search(f"{before} {SLOT} {after}")):
                    allowed = f"at most {self.rule.max}" if key == "max" else f"at least {self.rule.min}"
                    said = sentence[amount.start : amount.end]
                    detail = f" It says {said}{' days' * said.isdigit()}; the rule is {allowed}."
                    yield _around(sentence, amount.start), detail, False


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: " " * len(found[0]), text)


def _around(sentence: str, at: int) -> str:
    """The sentence, or of a long one, the whole words near a place."""
    if len(sentence) <= 500:
        return sentence
    start, end = sentence.rfind(" ", 0, max(0, at - 150)) + 1, sentence.find(" ", at + 300)
    return sentence[start : end if end > 0 else None]
