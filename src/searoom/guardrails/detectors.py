"""Finds personal data and secrets in text. Each pattern takes time in proportion to the text."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Protocol

from searoom.core.checks import compiled, listed
from searoom.core.errors import UsageError, suggest
from searoom.core.secrets import SECRET_NAME, SECRET_SHAPE

Span = tuple[int, int, str]
KINDS = ("email", "phone", "card", "iban", "ssn")

# Scripts that are written without spaces must not count as part of a neighbouring value.
_LETTER = r"[^\W\u2e80-\U0003ffff]"
_GAP = r"[ \u00a0\u2009\u202f\u200b.\-\u2010-\u2015]"
_EMAIL = re.compile(rf"@(?:{_LETTER}|-){{1,63}}(?:\.(?:{_LETTER}|-){{1,63}}){{1,8}}(?<![\d_-])")
_MAILBOX = re.compile(rf"{_LETTER}(?:{_LETTER}|[.%+'-])*$")
_NUMERIC = re.compile(r"\d\d")
_DIGITS = re.compile(rf"(?<![A-Za-z\d])\d+(?:{_GAP}{{1,2}}\d+)*+")
_IBAN = re.compile(r"(?i)(?<![a-z\d])[a-z]{2}\d\d(?:[ \u00a0-]?[a-z\d]){11,30}")
_SSN = re.compile(r"(?<![A-Za-z\d-])\d{3}([ \u00a0\u2010-\u2015-]?)\d\d\1\d{4}(?![A-Za-z\d]|-\d)")
_PHONE = re.compile(rf"(?<![A-Za-z\d#$+/_-])\+?\(?\d(?:(?:{_GAP}|[()]){{0,2}}\d){{6,24}}+(?![A-Za-z])")
_SSN_CUE = re.compile(r"(?i)(?:ssn|social.security)[^\d,]{0,24}$")
_PHONE_CUE = re.compile(
    r"(?i)(?<![a-z])(?:(?:tele|cell)?phone(?:number)?|mobile|cell|tel|call|text|fax|sms|whatsapp|reach|ring"
    r"|my number)(?![a-z])(?!.*(?:order|item|id\b))[^\d,]{0,20}$"
)
_PHONE_SHAPE = re.compile(r"(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[.-])\d{3}[.-]\d{4}")
_NOT_A_PHONE = re.compile(r"\d{4}-\d\d-\d\d|\d\d[.-]\d\d[.-]\d{4}\b|\d+\.\d+$|\d{1,3}(?:\.\d{1,3}){3}$")
_SECRETS = (
    re.compile(
        r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,9}-----(?s:.*?)(?:-----END[A-Z ]{0,50}-----|\Z))"
    ),
    re.compile(r"(?<![\w-])(eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*)"),
    re.compile(r"\b((?:github_pat_|glpat-|hf_|npm_|pypi-|whsec_)[A-Za-z\d][\w-]{19,}|ASIA[A-Z\d]{16}\b)"),
    re.compile(f"({SECRET_SHAPE.pattern})"),
    re.compile(r"://[^\s/:@]{0,200}:([^\s/]{1,500})@"),
    re.compile(r"(?i)authorization\W{1,4}basic ([a-z\d+/=]{8,})"),
    re.compile(
        r"(?i)(?:passw(?:or)?d|passphrase|secret(?:_key)?|(?:api|access|private)[ _-]?key"
        r"|(?:access|auth|api|refresh|session)[ _-]?token)"
        r"""(?:["']? ?[:=] ?| is:? (?=\S{0,40}[\d!@#$%*_]\S|\S{0,40}\d|["']))"""
        r"""(?:"([^"\n]{4,60})"|'([^'\n]{4,60})'|["']?([^\s"']{3,}[^\s"'.,;]))"""
    ),
)


class Detector(Protocol):
    """Finds values in a text that must be redacted."""

    def __call__(self, text: str, /) -> Iterable[tuple[int, int, str]]:
        """The start, end and kind of each value to hide."""


class PersonalData:
    """Finds mail addresses, phone numbers, US SSNs, and card numbers and IBANs with valid checksums.

    Args:
        kinds: Some of `email`, `phone`, `card`, `iban` and `ssn`. The default is all.
        region: The country of phone numbers that have no `+`.
        allow: Globs of values that are not personal, such as `*@ourshop.example`.
        patterns: A regular expression for each kind of your own.
    """

    def __init__(
        self,
        kinds: Sequence[str] = KINDS,
        *,
        region: str = "US",
        allow: Sequence[str] = (),
        patterns: Mapping[str, str] | None = None,
    ) -> None:
        from phonenumbers import SUPPORTED_REGIONS

        self._kinds = [each.lower() for each in listed(kinds)]
        for kind in set(self._kinds) - set(KINDS):
            raise UsageError(f'PersonalData knows no kind "{kind}".{suggest(kind, KINDS)}')
        self._region, self._allow = region.upper(), [each.lower() for each in listed(allow)]
        if self._region not in SUPPORTED_REGIONS:
            raise UsageError(f'region="{region}" is not a country code, such as "US" or "GB".')
        self._patterns = {kind: compiled(pattern) for kind, pattern in (patterns or {}).items()}

    def __call__(self, text: str) -> Iterator[Span]:
        kinds = self._kinds if _NUMERIC.search(text) else [each for each in self._kinds if each == "email"]
        found = [(start, end, kind) for kind in kinds for start, end in getattr(self, f"_{kind}")(text)]
        found += [(*m.span(), kind) for kind, each in self._patterns.items() for m in each.finditer(text)]
        for start, end, kind in found:
            if not any(fnmatchcase(text[start:end].lower(), glob) for glob in self._allow):
                yield start, end, kind

    def _email(self, text: str) -> Iterator[tuple[int, int]]:
        for domain in _EMAIL.finditer(text):
            if mailbox := _MAILBOX.search(text, max(domain.start() - 64, 0), domain.start()):
                yield mailbox.start(), domain.end()

    def _card(self, text: str) -> Iterator[tuple[int, int]]:
        from stdnum import luhn

        for run in _DIGITS.finditer(text):
            if len(run[0]) < 13 or re.fullmatch(r"\d+\.\d+", run[0]):
                continue
            # An expiry date or another number may stand right beside it, so each stretch of groups is tried.
            groups, done = list(re.compile(r"\d+").finditer(text, *run.span())), 0
            for first, group in enumerate(groups):
                if group.start() < done or not 2 <= int(group[0][0]) <= 6:
                    continue
                digits = ""
                for last in groups[first : first + 5] if len(group[0]) == 4 else [group]:
                    digits += last[0]
                    if 13 <= len(digits) <= 19 and luhn.is_valid(_ascii(digits)):
                        done = last.end()
                    if len(last[0]) < 4:
                        break
                if done > group.start():
                    yield group.start(), done

    def _iban(self, text: str) -> Iterator[tuple[int, int]]:
        from stdnum import iban

        position = 0
        while found := _IBAN.search(text, position):
            position = found.start() + 4
            for group in reversed(list(re.finditer(r"[^\W_]+", found[0]))):
                if group.end() >= 15 and iban.is_valid(found[0][: group.end()], check_country=False):
                    position = found.start() + group.end()
                    yield found.start(), position
                    break

    def _ssn(self, text: str) -> Iterator[tuple[int, int]]:
        for found in _SSN.finditer(text):
            if found[1].strip() or _cued(_SSN_CUE, found):
                yield found.span()

    def _phone(self, text: str) -> Iterator[tuple[int, int]]:
        from phonenumbers import Leniency, PhoneNumberMatcher

        for found in _PHONE.finditer(text):
            marked = found[0].startswith("+") or _PHONE_SHAPE.match(found[0]) or _cued(_PHONE_CUE, found)
            # Bare digits are more often an id than a number to call.
            if _NOT_A_PHONE.match(found[0]) or (found[0].isdigit() and not marked):
                continue
            leniency = Leniency.POSSIBLE if marked else Leniency.STRICT_GROUPING
            for number in PhoneNumberMatcher(re.sub(_GAP, _plain_gap, found[0]), self._region, leniency):
                yield found.start() + number.start, found.start() + number.end


class Secrets:
    """Finds keys and tokens of known shapes, private keys, labelled passwords and secret variables' values.

    Args:
        values: More secrets, to be found as they are written.
    """

    def __init__(self, values: Sequence[str] = ()) -> None:
        from_environment = (value for name, value in os.environ.items() if SECRET_NAME.search(name))
        self._values = {
            *filter(None, listed(values)),
            *(each for each in from_environment if len(each) >= 12),
        }

    def __call__(self, text: str) -> Iterator[Span]:
        for pattern in _SECRETS:
            for found in pattern.finditer(text):
                yield *found.span(found.lastindex or 0), "secret"
        for value in self._values:
            if value in text:
                yield from ((*found.span(), "secret") for found in re.finditer(re.escape(value), text))


def _cued(cue: re.Pattern[str], found: re.Match[str]) -> bool:
    return bool(cue.search(found.string, max(found.start() - 40, 0), found.start()))


def _ascii(text: str) -> str:
    return "".join(str(unicodedata.digit(each)) for each in text if each.isdecimal())


def _plain_gap(gap: re.Match[str]) -> str:
    return gap[0] if gap[0].isascii() else " "
