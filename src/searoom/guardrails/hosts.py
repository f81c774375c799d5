"""An allowlist of the hosts that links, mail addresses and host parameters may name."""

from __future__ import annotations

import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from searoom.core.errors import UsageError
from searoom.core.values import Json, shorten
from searoom.guardrails.verdicts import Subject, Verdict

_LINK = re.compile(
    r"""(?i)(?:\b(?:https?|wss?|ftp):[/\\]*(?=[^\s/\\])|(?<=[a-z\d]):/[/\\]|(?<![^("'=<])//(?=[\w-]+\.\w)"""
    r"""|(?<![\w./@-])(?=www\.\w))([^\s/?#<>"]*)"""
)
_MAIL = re.compile(r"(?<=[\w\"])@([\w-]+(?:\.[\w-]+)+)(?<!\d)")
_HOST_FIELD = re.compile(r"(?:^|_|(?<=[a-z])(?=[A-Z]))(?i:url|uri|host(?:name)?|domain|endpoint|server)s?$")


class Hosts:
    """A guard that refuses links, addresses and host parameters that name any host but these.

    It reads text, and cannot see where a tool really connects or is redirected.

    Args:
        allowed: Hosts. `*.example.com` allows subdomains, but not `example.com` itself.
        otherwise: In place of the refusal, such as `Verdict("confirm")`.
    """

    def __init__(self, *allowed: str, otherwise: Verdict | None = None) -> None:
        for host in allowed:
            if not isinstance(host, str) or not re.fullmatch(
                r"(?:\*\.)?[\w.-]+|[\da-fA-F]*:[\da-fA-F:]*:\w*", host
            ):
                raise UsageError(f'{host!r} is not a host. Write Hosts("example.com", "*.example.com").')
        self._exact = {_normal(host) for host in allowed if not host.startswith("*.")}
        self._suffixes = tuple("." + _normal(host[2:]) for host in allowed if host.startswith("*."))
        self._otherwise = otherwise

    async def __call__(self, subject: Subject) -> Verdict:
        for authority in _authorities(await subject.revealed(), ""):
            host = _host(authority)
            if host not in self._exact and not host.endswith(self._suffixes):
                # The host may be part of a redacted value, and is then not repeated.
                name = f'"{shorten(host, 80)}"' if host and host in subject.text.lower() else "That host"
                return self._otherwise or Verdict("refuse", f"{name} is not among the allowed hosts.")
        return Verdict("pass")


def _authorities(value: Json, field: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _authorities(key, "")
            yield from _authorities(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from _authorities(item, field)
    elif isinstance(value, str) and (text := value.strip()):
        is_field = _HOST_FIELD.search(field)
        if is_field or _LINK.match(text):
            # If the whole value is an address, clients read past what would end one in a sentence.
            whole = re.sub(r"[\t\r\n]", "", text)
            if is_field or " " not in whole:
                rest = re.sub(r"(?i)^(?:[a-z][a-z\d+.-]*:)?//", "", whole)
                if rest != whole or not rest.startswith("/"):
                    yield re.split(r"[/?#]", rest)[0]
        for link in _LINK.finditer(text):
            yield link[1].rstrip(".,;:!)'`*")
        yield from _MAIL.findall(text)


def _host(authority: str) -> str:
    """Nothing, which no list allows, where clients would disagree on what the host is."""
    try:
        host = _normal(urlsplit("//" + authority).hostname or "")
    except ValueError:
        return ""
    return host if "\\" not in authority and re.fullmatch(r"[\w.:-]+", host) else ""


def _normal(host: str) -> str:
    # Not IDNA 2003's mapping, under which "faß.example" would pass for "fass.example".
    labels = host.lower().rstrip(".").split(".")
    return ".".join(each if each.isascii() else "xn--" + each.encode("punycode").decode() for each in labels)
