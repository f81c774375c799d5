"""Typed state that a run's tools share. It is kept in the run's notes, so it survives a resume."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from searoom.core.checks import listed
from searoom.core.context import Context
from searoom.core.decisions import Decision
from searoom.core.errors import ToolError, UsageError, suggest
from searoom.core.middleware import Middleware, NextStep, RunHandle
from searoom.core.tools import ToolContext
from searoom.core.values import Args, as_text

if TYPE_CHECKING:
    from pydantic import BaseModel

S = TypeVar("S", bound="BaseModel")


class WorkingState(Middleware, Generic[S]):
    """Typed state that a run's tools share, and that the model is shown.

    Args:
        shape: A pydantic model whose fields all have defaults.
        hidden: Fields that only tools see.
        name: The note that it is kept in.
    """

    order = -14

    def __init__(self, shape: type[S], *, hidden: Sequence[str] = (), name: str = "state") -> None:
        fields = getattr(shape, "model_fields", None) if isinstance(shape, type) else None
        if fields is None:
            raise UsageError(f"{shape!r:.100} is not a pydantic model class.")
        self._shape, self._name = shape, name
        self._hidden = set(listed(hidden))
        self._check(self._hidden)
        for field, about in fields.items():
            if about.is_required():
                raise UsageError(f'The field "{field}" of {shape.__name__} needs a default to start from.')

    def get(self, context: ToolContext | Context) -> S:
        """The state now. A planner's `context` gets the defaults in place of hidden fields."""
        return self._parse(self._stored(context.notes))

    async def set(self, ctx: ToolContext, /, **changes: Any) -> S:
        """Validate `changes` to some fields, and record them through `ctx`.

        Raises `ToolError` if they do not fit.
        """
        self._check(changes)
        state = self._parse(self._stored(ctx.notes) | changes)
        patch: dict[str, Args] = {}
        for field, value in state.model_dump(mode="json", by_alias=False, include=set(changes)).items():
            # In a list, because a merge patch would merge an object and take `None` for a deletion.
            patch.setdefault("_" * (field in self._hidden) + self._name, {})[field] = [value]
        await ctx.note(patch)
        return state

    async def wrap_step(self, run: RunHandle, context: Context, proceed: NextStep) -> Decision:
        # Only what was set is shown: a default may be made afresh each time, which a replay would notice.
        if shown := self._stored(context.notes):
            text = f"{context.instructions}\n\nCurrent {self._name}: {as_text(shown)}"
            context = replace(context, instructions=text.lstrip())
        return await proceed(context)

    def _stored(self, notes: Mapping[str, Any]) -> Args:
        boxes = {**notes.get(self._name, {}), **notes.get("_" + self._name, {})}
        return {field: box[0] for field, box in boxes.items()}

    def _parse(self, values: Args) -> S:
        from pydantic import ValidationError

        try:
            return self._shape.model_validate(values, strict=False, by_name=True)
        except ValidationError as error:
            # Without the values, since this goes to the model.
            faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
            raise ToolError(f"The {self._name} was not changed. {'; '.join(faults)}") from None

    def _check(self, names: Any) -> None:
        for name in names:
            if name not in (known := self._shape.model_fields):
                raise UsageError(f'{self._shape.__name__} has no field "{name}".{suggest(name, known)}')
