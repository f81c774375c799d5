"""The agent, its objective, and one round of work on them."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from searoom import Agent, Budget, Context, Policy, Run, Runtime, SearoomError, UsageError
from searoom.harness import Bubblewrap, Unsandboxed, Workspace, shell, subagent
from searoom.learning import Learning, Signal, Strategies, learn
from searoom.models import Model
from searoom.objectives import Allowance, Every, Measure, Objective, Objectives

from . import sample
from .fixing import GOAL, planner
from .junit import ranked
from .repository import Repository

SAMPLE = ".searoom/builds-sample"
PYTEST = "python -m pytest -q -k {name}"
ROUND = 6
"""The most fixes that one showing tries."""


def objective(
    model: Model | str | None = None,
    *,
    repo: Path | None = None,
    reports: Path | None = None,
    test: str | None = None,
    name: str | None = None,
) -> Objective:
    root = repo.absolute() if repo else sample.create(Path(SAMPLE).absolute())
    fixes = ["revert", "quarantine", *["patch"] * bool(model)]
    repository = Repository(root, reports or root / "reports", fixes)
    workspace, command = Workspace(repository.clone), test or (PYTEST if repo else sample.COMMAND)
    try:
        sandbox: Bubblewrap | Unsandboxed = Bubblewrap()
    except SearoomError as error:
        logging.getLogger("searoom").warning(
            "%s", f"{error}".partition(" To run")[0] + " Each command will ask."
        )
        sandbox = Unsandboxed()
    tools = [*repository.tools, shell(workspace, sandbox=sandbox)]
    if model:
        patcher: Agent[Any] = Agent(model, name="patcher", tools=workspace.tools, budget=Budget(steps=15))
        tools.append(subagent(patcher, description="Edits the clone to fix a test."))

    def kind(context: Context) -> str:
        """A second try may not get the fix that was drawn, so it is kept apart from first tries."""
        chosen = repository.pick(context.notes.get("state", {}))
        return "none" if not chosen else chosen[0].kind if chosen[1] == fixes else "retry"

    def failing(_: object) -> int:
        return len(ranked(repository.reports))

    planners = {fix: planner(fix, command) for fix in fixes}
    # Each repository has a playbook of its own, as each has its own reviewers.
    own = f"builds-{hashlib.sha256(str(root).encode()).hexdigest()[:6]}" if repo else "builds"
    agent: Agent[Any] = Agent(
        model,
        name=own,
        planner=planners["revert"],
        tools=tools,
        policy=Policy.load(Path(__file__).with_name("policy.yaml")),
        budget=Budget(steps=40, tool_calls=80, tokens=200_000),
        middleware=[Learning(Signal("approval"), strategies=Strategies(planners, kind=kind, min_runs=30))],
    )
    return Objective(
        name or own,
        GOAL,
        agent=agent,
        owner="local",
        budget=Allowance(runs=100, window="24h"),
        measure=Measure("failing tests", at_most=0, read=failing),
        triggers=[Every("30m")],
    )


def build(
    model: Model | str | None = None,
    *,
    repo: Path | None = None,
    reports: Path | None = None,
    test: str | None = None,
) -> Agent[Any]:
    """A message to it gets the ranking. Only its objective tries fixes.

    Args:
        repo: Your own git repository.
        reports: JUnit XML, as a file or a folder. Default: the folder "reports" in the repository.
        test: The command that runs the test {name} or {id}. Default: pytest.
    """
    return objective(model, repo=repo, reports=reports, test=test).agent


async def show(
    runtime: Runtime,
    say: Callable[[str], None],
    labels: Callable[..., dict[str, Any]],
    model: str | None = None,
    *,
    repo: Path | None = None,
    reports: Path | None = None,
    test: str | None = None,
) -> tuple[Run, dict[str, Any]]:
    """Returns the run that matters most, and the figures. `labels` says how to build a run's agent again."""
    options = {
        key: str(value) for key, value in {"repo": repo, "reports": reports, "test": test}.items() if value
    }
    if test and not repo:
        raise UsageError("--test is for your own repository. Name that with --repo.")
    # On the sample, each showing starts afresh. On a real repository, it goes on from the last.
    name = None if repo else f"builds-sample-{len(await Objectives(runtime).all()) + 1}"
    defined = objective(model, repo=repo, reports=reports, test=test, name=name)
    defined.labels |= labels(**options)
    if not options:
        say(f"A sample repository, in {SAMPLE}. Its reports are made up, and its reviewer is a script.\n")
    failures = ranked(reports or Path(repo or SAMPLE, "reports"))
    for number, each in enumerate(failures, 1):
        say(
            f"{number}. {each.id}: {each.kind}; {each.why}"
            f" ({each.failures} of {each.results} failed). {each.message}"
        )
    say("" if failures else "No test is failing or flaky.")
    figures: dict[str, Any] = {"failures": [asdict(each) for each in failures]}
    if reports and not repo:
        say("Add --repo DIR to have fixes tried.")
        return await runtime.run(defined.agent, "Rank the failures.", labels=defined.labels), figures

    flaky = {each.id for each in failures if each.kind == "flaky"}
    if failures:
        say("Trying fixes in the sandbox, which runs each test several times.")
    runs = await _round(runtime, defined, None if repo else flaky)
    for run in runs:
        if run.status != "done":
            say(f"{run.id} is {run.status}. {run.error or ''}".strip())
        elif "test" in run.output:
            say("{fix} on {test}: {outcome}. {detail}".format(**run.output))
    say(f"\n{await learn(runtime, defined.agent)}")
    if not repo:
        await Objectives(runtime).pause(defined.name, reason="The demo is over.")
    figures["fixes"] = [run.output for run in runs if run.status == "done" and "test" in run.output]
    return max(reversed(runs), key=lambda run: (run.status != "done", "test" in (run.output or ()))), figures


async def _round(runtime: Runtime, defined: Objective, flaky: set[str] | None) -> list[Run]:
    """Try fixes until none is left. With `flaky`, a script reviews them, and lets only those be skipped."""
    objectives, runs = Objectives(runtime, [defined]), dict[str, Run]()
    for attempt in range(ROUND):
        latest = [] if attempt else await objectives.tick()
        if not latest:
            if (now := await objectives.get(defined.name)).phase != "active" or now.counts.get("queued"):
                if runs:
                    break
                raise UsageError(
                    f'The objective "{now.name}" is {now.phase}, and cannot run now. {now.reason}'
                )
            await objectives.fire(defined.name)
            latest = await objectives.tick()
        for run in [each for each in latest if flaky is not None and each.pending]:
            if (request := run.pending[0]).tool != "propose":
                continue
            if request.preview.startswith("Quarantine") and not any(
                each in request.preview for each in flaky or ()
            ):
                await runtime.reject(request.id, reason="That hides a real bug.")
            else:
                await runtime.approve(request.id)
            latest += await objectives.tick()
        runs |= {run.id: run for run in latest}
        outputs = {run.id: run.output["outcome"] for run in latest if run.status == "done"}
        for run_id in (each for each, outcome in outputs.items() if outcome == "did not work"):
            await runtime.record_outcome(run_id, "approval", 0)  # It never reached a reviewer.
        # A run that waits before it has proposed is still using the clone.
        if "nothing tried" in outputs.values() or any(
            request.tool != "propose" for run in runs.values() for request in run.pending
        ):
            break
    return list(runs.values())
