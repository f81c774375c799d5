"""Who the caller is, and the agents on offer."""

from fastapi import APIRouter

from searoom.objectives import Audit, audit
from searoom.server.shapes import AgentView, Id, Me, ToolView
from searoom.server.views import me
from searoom.server.visit import Caller, Operator

router = APIRouter(prefix="/api", tags=["agents"])


@router.get("/me")
async def get_me(caller: Caller) -> Me:
    """Say whom the credential stands for."""
    return me(caller.user)


@router.get("/agents")
async def list_agents(caller: Caller) -> list[AgentView]:
    """List the agents that runs can be started with."""
    return [
        AgentView(
            name=agent.name,
            version=agent.version,
            model=agent.model.name if agent.model else None,
            instructions=agent.instructions,
            tools=[ToolView.model_validate(tool.spec, from_attributes=True) for tool in agent.tools.values()],
        )
        if caller.operator
        else AgentView(name=agent.name, version=agent.version)
        for agent in caller.service.agents.values()
    ]


@router.get("/audit/{agent:path}")
async def get_audit(caller: Operator, agent: Id) -> Audit:
    """Say where an agent's agency lives, on the evidence of its latest runs. For operators."""
    pursued = {objective.agent.name: objective for objective in caller.service.pursued.values()}
    return await audit(pursued.get(agent) or caller.agent(agent), runtime=caller.runtime)
