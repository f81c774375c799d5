"""Renderers word the answer from the run's results. They add no facts."""

from __future__ import annotations

from collections.abc import Awaitable, Mapping
from datetime import datetime
from typing import Any, Protocol

from searoom.answers.extractors import conversation
from searoom.answers.sources import parsed
from searoom.core.context import Context
from searoom.core.errors import UsageError
from searoom.core.model import Model
from searoom.core.trail import CallRecord

WRITE = """\
Answer my request in plain words. Use only the tool results above and what I said. \
Copy numbers, dates and ids exactly, and add none. If the results do not answer it, say so."""
MAX_OUTPUT = 100_000


class Renderer(Protocol):
    """Words the answer from the run's results, and adds no facts."""

    def __call__(self, context: Context, draft: str, problem: str, /) -> Awaitable[str | None] | str | None:
        """The answer's words, or `None` when unsure.

        `draft` is the planner's answer. On a second try it is the renderer's own, and `problem` says why.
        """


class Templated(str):
    """Text that a person's template made from results. Its fixed words need no source."""

    calls: tuple[CallRecord, ...] = ()


class TemplateRenderer:
    """Sandboxed Jinja templates, one for each tool, over `result` and `args`.

    It renders the calls made since the user last spoke that have a template. It is unsure when a call of the
    last step has none or failed, and when a result lacks something that its template uses.

    Args:
        templates: By the tool's name. The filters `money` and `date` are added to Jinja's own.
    """

    def __init__(self, templates: Mapping[str, str]) -> None:
        import jinja2
        from jinja2.sandbox import ImmutableSandboxedEnvironment

        class Sandbox(ImmutableSandboxedEnvironment):
            def getattr(self, obj: Any, attribute: str) -> Any:
                # Otherwise `result.items` would be the dictionary's method, not the order's items.
                if isinstance(obj, dict) and attribute in obj:
                    return obj[attribute]
                return super().getattr(obj, attribute)

        sandbox = Sandbox(undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)
        sandbox.filters.update(money=_money, date=_date)
        self._templates = {}
        for name, text in templates.items():
            if not isinstance(name, str) or not isinstance(text, str):
                raise UsageError(
                    'Templates go by the name of their tool: {"get_order": "{{ result.status }}"}.'
                )
            try:
                self._templates[name] = sandbox.from_string(text)
            except jinja2.TemplateSyntaxError as error:
                raise UsageError(
                    f'The template for "{name}", line {error.lineno}: {error.message}'
                ) from error
            except (RecursionError, SyntaxError, ValueError):
                raise UsageError(f'The template for "{name}" is too deep, or has a huge number.') from None

    async def __call__(self, context: Context, draft: str = "", problem: str = "") -> str | None:
        from jinja2 import TemplateError

        steps = [step.calls for step in context.since_message if step.calls]
        if not steps or not all(call.ok and call.tool in self._templates for call in steps[-1]):
            return None
        calls = tuple(call for step in steps for call in step if call.ok and call.tool in self._templates)
        try:
            parts = [self._render(call) for call in calls]
        except (TemplateError, ArithmeticError, LookupError, TypeError, ValueError) as error:
            context.cache[TemplateRenderer] = f"a template failed: {error}"
            return None
        text = Templated("\n\n".join(dict.fromkeys(filter(None, parts))))
        text.calls = calls
        return text or None

    def _render(self, call: CallRecord) -> str:
        parts, size = [], 0
        for part in self._templates[call.tool].generate(result=parsed(call.result), args=call.args):
            parts.append(part)
            if (size := size + len(part)) > MAX_OUTPUT:
                raise ValueError(f"its text is longer than {MAX_OUTPUT:,} characters")
        return "".join(parts).strip()


def _money(value: Any, symbol: str = "$") -> str:
    amount = float(value)
    return f"{'-' * (amount < 0)}{symbol}{abs(amount):,.2f}"


def _date(value: Any, pattern: str = "") -> str:
    day = datetime.fromisoformat(str(value))
    return day.strftime(pattern) if pattern else f"{day:%B} {day.day}, {day.year}"


class ModelRenderer:
    """Has a model word the answer from the thread's results, under the role `renderer`.

    It is unsure when its reply is empty, cut off or a refusal.

    Args:
        model: The default is the agent's.
        prompt: What it is asked, after the conversation. Put the tone and the length here.
    """

    def __init__(self, model: Model | str | None = None, *, prompt: str = WRITE) -> None:
        self._model, self._prompt = model, prompt

    async def __call__(self, context: Context, draft: str, problem: str) -> str | None:
        parts = (self._prompt, draft and f"A draft:\n{draft}", problem)
        reply = await context.generate(
            conversation(context.messages, "\n\n".join(filter(None, parts))),
            role="renderer",
            model=self._model,
            system=context.instructions,
        )
        return (reply.text.strip() or None) if reply.finish == "stop" else None
