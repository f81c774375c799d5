"""Sorts what went wrong into "try again", "shorten the prompt" and "stop", and names the way out."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping
from contextlib import suppress

from searoom.core.errors import ModelError, ModelFault
from searoom.core.secrets import scrub
from searoom.core.values import Json, as_text, clean, shorten

_QUOTA = re.compile(
    r"insufficient[_ ](quota|credits|balance|funds)|billing_|credit balance|exceeded your current quota"
    r"|credit_balance|quota.{0,20}(exhausted|exceeded)|exhausted.{0,20}quota|(spend|usage)[_ ]limit"
)
# Gemini words a limit that lifts within the minute as if the quota had run out, and names a wait for both.
_PASSING_QUOTA = re.compile(
    r"per.?(minute|second)|^(?!.*per.?day).*(retry (in|after) [\d.]+|check quota)", re.S
)
_TOO_LONG = re.compile(
    r"context[_ ](length|window|size|limit)|context (is )?too long|(prompt|input) (is )?too long"
    r"|maximum (context|model length|prompt length)|too many (input )?tokens|input token count"
    r"|request_too_large|reduce the length"
)
# Ollama and llama.cpp answer some bad requests with a 500.
_NO_OUTAGE = re.compile(
    r"invalid json schema|schema conversion failed|parse grammar|--jinja|support (tool|image)"
)
_BY_NAME = (
    (401, re.compile(r"authentication|invalid[_ ]api[_ ]key|api key not valid|unauthorized|unauthenticated")),
    (403, re.compile(r"permission")),
    (404, re.compile(r"not_found|model.{0,80}(not found|does not exist)")),
    (429, re.compile(r"rate[_ ]limit")),
    (400, re.compile(r"invalid_(request|prompt|argument|image)|content_(filter|policy)|bad_?request")),
)


class Refused(ModelError):
    """The server read the request, and will not take it as it is."""


def fault(
    model: str,
    body: Json,
    status: int = 0,
    headers: Mapping[str, str] | None = None,
    *,
    key: str = "",
    key_variable: str = "its API key",
) -> ModelError:
    """The error for a provider's `body`. With no `status` it came inside a 200, and speaks for itself."""
    while isinstance(body, list) and body:
        body = body[0]
    error = body.get("error") or body if isinstance(body, dict) else body
    detail = error if isinstance(error, dict) else {}
    whole = as_text(error)[:20_000].lower()
    said = as_text(detail.get("message") or detail.get("detail") or error or "no details")
    if isinstance(upstream := detail.get("metadata"), dict) and upstream.get("raw"):
        said += (
            f": {as_text(upstream['raw'])}"  # OpenRouter's own message says only that its provider failed.
        )
    said = shorten(" ".join(clean(scrub(said[:20_000], key)).split()), 600).rstrip(".")
    lead = f"{model} answered {status}" if status else f"{model} sent an error"
    if not status and re.fullmatch(r"[45]\d\d", code := str(detail.get("code") or detail.get("status"))):
        status = int(code)
    status = status or next((code for code, words in _BY_NAME if words.search(whole)), 500)

    kind: ModelFault = "permanent"
    wait = _retry_after(headers or {})
    if status == 402 and wait is not None:  # OpenRouter's limit on spending in flight.
        kind, fix = "transient", ""
    elif status == 402 or (status < 500 and _QUOTA.search(whole) and not _PASSING_QUOTA.search(whole)):
        fix = "The account's quota is used up. Add credit or raise its limit, then resume the run."
    elif status == 413 or (status not in (401, 403, 404, 429) and _TOO_LONG.search(whole)):
        kind, fix = "context", "The conversation does not fit the model. Shorten it, or use a larger model."
    elif status in (408, 409, 425, 429) or (status >= 500 and status != 501 and not _NO_OUTAGE.search(whole)):
        kind, fix = "transient", ""
    elif status == 403 and re.search(r"moderation|flagged|guardrail", whole):
        fix = "The provider's filter stopped the request. Reword it, or use another model."
    elif status in (401, 403) or _BY_NAME[0][1].search(whole):
        fix = f"Check {key_variable}, and that it may use this model."
    elif "support tool" in whole or "tool-call-parser" in whole or "--jinja" in whole:
        fix = 'This model has no tool calling here. Use planner=ModelPlanner(mode="schema").'
    elif status in (404, 405) or status < 400:
        fix = "Check the model's name and the server's address."
        fix += f" To fetch it: ollama pull {model.partition(':')[2]}" if model.startswith("ollama:") else ""
    else:
        return Refused(f"{lead}: {said}. Correct the model's settings or the request, then resume the run.")
    return ModelError(f"{lead}: {said}. {fix}".rstrip(), kind, retry_after=wait)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    from email.utils import parsedate_to_datetime

    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d{1,12}(\.\d+)?", value := headers.get(name, "").strip()):
            return float(value) * unit
    with suppress(ValueError, OverflowError):
        return max(parsedate_to_datetime(value).timestamp() - time.time(), 0)
    return None
