"""What the compactor, the classifier and the summariser send. To accept a change, delete prompts.txt."""

from pathlib import Path

from searoom import Agent, tool
from searoom.context import ContextWindow, ModelCompactor
from searoom.guardrails import Guardrails, ModelTopics, Topic
from searoom.memory import Memory, ModelSummariser
from searoom.testing import FunctionModel, call

SNAPSHOT = Path(__file__).with_name("prompts.txt")
REPLIES = {
    "classifier": {"topic": "cards"},
    "summariser": {"facts": [{"text": "I never pay fees", "kind": "constraint", "replaces": []}]},
    "compactor": "Looked twice.",
}


async def test_the_prompts_are_as_recorded():
    sent = {}

    def reply(request):
        sent[request.role] = f"=== {request.role}\n{request.system}\n---\n{request.messages[0].content}\n"
        return REPLIES.get(request.role) or (
            "Done." if "compactor" in sent else call(f"look{request.turn % 2}")
        )

    tools = [tool(lambda: "A card. " * 20, name=f"look{n}", effect="read") for n in range(2)]
    middleware = [
        Guardrails(input=[ModelTopics(Topic("cards", description="Cards.", examples=["Which card?"]))]),
        Memory(ModelSummariser()),
        ContextWindow(600, compactor=ModelCompactor()),
    ]
    await Agent(FunctionModel(reply), tools=tools, middleware=middleware).run("I never pay fees.")
    text = "\n".join(sent.values())
    recorded = SNAPSHOT.read_text("utf-8") if SNAPSHOT.exists() else None
    if recorded is None:
        SNAPSHOT.write_text(text, "utf-8")
    assert text == recorded
