"""Typed state that a run's tools share. It is kept in the run's notes, so it survives a resume."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Generic, TypeVar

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
    """Shows the model the fields of `shape`, a pydantic model with defaults, but for the `hidden` ones."""

    order = -14

    def __init__(self, shape: type[S], *, hidden: Sequence[str] = (), name: str = "state") -> None:
        fields = getattr(shape, "model_fields", None) if isinstance(shape, type) else None
        if fields is None:
            raise UsageError(f"{shape!r:.100} is not a pydantic model class.")
        self.shape, self.name = shape, name
        self.hidden = {hidden} if isinstance(hidden, str) else set(hidden)
        self._check(self.hidden)
        for field, about in fields.items():
            if about.is_required():
                raise UsageError(f'The field "{field}" of {shape.__name__} needs a default to start from.')

    def get(self, context: ToolContext | Context) -> S:
        """The state now. A planner's `Context` gets the defaults in place of hidden fields."""
        return self._parse(self._stored(context.notes))

    async def set(self, ctx: ToolContext, /, **changes: Any) -> S:
        """Validate and record new values for some fields. Raises `ToolError` if they do not fit."""
        self._check(changes)
        state = self._parse(self._stored(ctx.notes) | changes)
        patch: dict[str, Args] = {}
        for field, value in state.model_dump(mode="json", by_alias=False, include=set(changes)).items():
            # In a list, because a merge patch would merge an object and take `None` for a deletion.
            patch.setdefault("_" * (field in self.hidden) + self.name, {})[field] = [value]
        await ctx.note(patch)
        return state

    async def wrap_step(self, run: RunHandle, context: Context, proceed: NextStep) -> Decision:
        # Only what was set is shown: a default may be made afresh each time, which a replay would notice.
        if shown := self._stored(context.notes):
            text = f"{context.instructions}\n\nCurrent {self.name}: {as_text(shown)}"
            context = replace(context, instructions=text.lstrip())
        return await proceed(context)

    def _stored(self, notes: Mapping[str, Any]) -> Args:
        boxes = {**notes.get(self.name, {}), **notes.get("_" + self.name, {})}
        return {field: box[0] for field, box in boxes.items()}

    def _parse(self, values: Args) -> S:
        from pydantic import ValidationError

        try:
            return self.shape.model_validate(values, strict=False, by_name=True)
        except ValidationError as error:
            # Without the values, since this goes to the model.
            faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
            raise ToolError(f"The {self.name} was not changed. {'; '.join(faults)}") from None

    def _check(self, names: Any) -> None:
        for name in names:
            if name not in (known := self.shape.model_fields):
                raise UsageError(f'{self.shape.__name__} has no field "{name}".{suggest(name, known)}')
