"""Models and recordings for tests, which need no key and no network."""

from searoom.testing.models import FunctionModel, ScriptedModel, call
from searoom.testing.recorded import assert_replays, save_recording

__all__ = ["FunctionModel", "ScriptedModel", "assert_replays", "call", "save_recording"]
