import datetime
import enum
from dataclasses import dataclass
from decimal import Decimal
from functools import partial, wraps
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from searoom import Agent, Call, Runtime, SearoomError, ToolContext, ToolError, tool
from searoom.testing import ScriptedModel, call


class Size(enum.Enum):
    SMALL = "small"


class Item(BaseModel):
    title: str
    price: Decimal


@dataclass
class Address:
    city: str


def test_the_schema_comes_from_types_and_the_docstring():
    @tool(effect="read")
    def find(
        query: str, ctx: ToolContext, limit: Annotated[int, Field(ge=1)] = 5, title: Literal["a", "b"] = "a"
    ):
        """Find orders.

        Args:
            query: Words to look for.
        """

    assert find.spec.description == "Find orders."
    assert find.spec.parameters == {
        "type": "object",
        "additionalProperties": False,
        "required": ["query"],
        "properties": {
            "query": {"type": "string", "description": "Words to look for."},
            "limit": {"type": "integer", "minimum": 1, "default": 5},
            "title": {"type": "string", "enum": ["a", "b"], "default": "a"},
        },
    }


def test_the_function_gets_its_own_types_and_rules_get_json():
    @tool
    def order(
        items: list[Item], to: Address, size: Size, on: datetime.date, schema: int = Field(3, gt=0), _id="x"
    ):
        pass

    args = {
        "items": [{"title": "t", "price": "1.50"}],
        "to": {"city": "Oslo"},
        "size": "small",
        "on": "2026-01-02",
    }
    plain, kwargs = order.bind(args)
    assert plain == args | {"items": [{"title": "t", "price": 1.5}], "schema": 3, "_id": "x"}
    assert (kwargs["to"], kwargs["size"], kwargs["on"].day) == (Address("Oslo"), Size.SMALL, 2)
    assert order.spec.effect == "write"


@pytest.mark.parametrize(
    ("args", "told"),
    [
        ({"ammount": 1}, 'ammount: no such argument. Did you mean "amount"'),
        ({}, "amount: Field required"),
        ({"amount": "lots"}, "amount: Input should be a valid number.*'lots'"),
        ({"amount": "nan"}, "not a finite number"),
        ({"amount": True}, "amount: .*number"),
        ({"amount": 1, "ctx": 1}, "ctx: no such argument"),
    ],
)
def test_bad_arguments_say_what_to_change(args, told):
    @tool
    def refund(amount: float, ctx: ToolContext):
        pass

    with pytest.raises(ToolError, match=told):
        refund.bind(args)


def test_a_raw_schema_is_enforced_and_its_defaults_are_visible():
    seen = []
    schema = {
        "type": "object",
        "properties": {"n": {"type": "integer", "maximum": 3}, "mode": {"type": "string", "default": "fast"}},
        "required": ["n"],
    }
    raw = tool(lambda **args: seen.append(args), name="raw", schema=schema)
    run = Agent(ScriptedModel([Call("raw", {"n": 9}), Call("raw", {"n": 2}), "ok"]), tools=[raw]).run_sync(
        "go"
    )
    assert seen == [{"n": 2, "mode": "fast"}]
    assert "n: 9 is greater than the maximum of 3" in run.calls[0].result


def test_a_raw_schema_never_fetches_a_reference():
    raw = tool(lambda **args: 1, name="raw", schema={"properties": {"n": {"$ref": "elsewhere.json"}}})
    with pytest.raises(ToolError, match="not in it"):
        raw.bind({"n": 1})


def test_methods_partials_and_callable_objects_are_tools():
    class Shop:
        def price(self, item: str) -> int:
            return 3

        @tool(effect="read")
        def stock(self, item: str) -> str:
            return f"{item} in {type(self).__name__}"

        async def __call__(self, n: int) -> int:
            return n + 1

    def scale(factor: int, n: int) -> int:
        return factor * n

    shop = Shop()
    tools = [shop.price, shop.stock, tool(shop, name="next"), partial(scale, factor=2)]
    calls = [
        Call("price", {"item": "a"}),
        Call("stock", {"item": "a"}),
        Call("next", {"n": 1}),
        Call("scale", {"n": 4}),
    ]
    agent = Agent(ScriptedModel([calls, "ok"]), tools=tools)
    assert [each.result for each in agent.run_sync("go").calls] == [3, "a in Shop", 2, 8]
    assert list(agent.tools["scale"].spec.parameters["properties"]) == ["n"], (
        "a bound argument is not the model's"
    )


class Connection:
    pass


def untyped(x): ...
def starred(*args: int): ...
def opaque(db: Connection): ...
def unresolved(x: "Missing"): ...  # noqa: F821
def fine(x: int): ...


@pytest.mark.parametrize(
    ("define", "message"),
    [
        (lambda: tool(untyped), '"untyped" has no usable schema: its parameter "x" has no type'),
        (lambda: tool(starred), "cannot be passed by name"),
        (lambda: tool(opaque), '"opaque" has no usable schema.*Connection.*ctx.deps'),
        (lambda: tool(unresolved), "cannot be found"),
        (lambda: tool(lambda: 1), "needs a name"),
        (lambda: tool("read"), "not a function"),
        (lambda: tool(fine, effect="delete"), '"read" or "write"'),
        (lambda: tool(fine, idempotant=True), 'Did you mean "idempotent"'),
        (lambda: tool(fine, timeout=0), "longer than 0"),
        (lambda: tool(wraps(tool(fine))(lambda **args: None)), "above any other decorator"),
        (lambda: tool(tool(fine)), "a tool already"),
        (lambda: tool(fine, schema={"type": "objekt"}), "no usable schema"),
        (lambda: tool(fine, check=lambda y: None), 'check.*must take.*"x"'),
        (lambda: tool(fine, undo=lambda x, receipt: None), "undo.*receipt"),
        (lambda: Agent(ScriptedModel([]), tools=[fine, tool(fine)]), 'Two tools are called "fine"'),
        (lambda: Agent(ScriptedModel([]), tools=["fine"]), "is not a tool"),
    ],
)
def test_a_tool_that_cannot_work_is_refused_when_it_is_defined(define, message):
    with pytest.raises(SearoomError, match=message):
        define()


@pytest.mark.parametrize("form", ["named", "defaulted", "kwargs"])
async def test_check_and_undo_get_the_context_as_the_tool_names_it(form):
    keys = []

    def note(context):
        keys.append(context.undoes or context.idempotency_key)
        return "Paid."

    helper = {
        "named": lambda context, amount, result=None: note(context),
        "defaulted": lambda amount, result=None, context=None: note(context),
        "kwargs": lambda **given: note(given["context"]),
    }[form]

    @tool(effect="write", check=helper, undo=helper)
    def pay(amount: int, context: ToolContext) -> str:
        note(context)
        raise ConnectionError

    async with Runtime() as runtime:
        run = await runtime.run(
            Agent(ScriptedModel([Call("pay", {"amount": 1}), "Done."]), tools=[pay]), "Pay"
        )
        assert run.status == "done"
        await runtime.undo(run.id)
    assert keys == keys[:1] * 3


def test_a_script_may_call_a_tool_by_its_object_and_a_timeout_may_be_a_period():
    @tool(effect="read", timeout="2m")
    def double(number: int) -> int:
        return number * 2

    run = Agent(ScriptedModel([call(double, number=4), "Done."]), tools=[double]).run_sync("Go")
    assert (run.calls[0].result, double.timeout) == (8, 120)
