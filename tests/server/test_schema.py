"""Requests made up from the OpenAPI description, valid and not."""

import asyncio
import os

import schemathesis
from hypothesis import HealthCheck, Phase, given, settings, strategies

EXAMPLES = int(os.environ.get("SEAROOM_TEST_EXAMPLES", "2"))


async def test_no_made_up_request_is_a_server_error(serve, sqlite_url):
    site = await serve(store=sqlite_url, rate=0)
    run = await site.start("close", "olga", thread="t")
    real = {
        "run_id": run["id"],
        "request_id": f"{run['id']}:1",
        "thread": "t",
        "agent": "shop",
        "model": "shop",
    }
    schema = schemathesis.openapi.from_dict(site.described())
    headers = {"Authorization": f"Bearer {site.tokens['olga']}"}

    def exercise(operation):
        cases = [operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]

        @settings(
            max_examples=EXAMPLES,
            derandomize=True,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(strategies.one_of(cases), strategies.booleans())
        def check(case, exists):
            for part in (case.path_parameters, case.body):
                if exists and isinstance(part, dict):
                    part |= {name: real[name] for name in real.keys() & part.keys()}
            assert case.call(base_url=site.url, headers=headers, timeout=60).status_code < 500, case

        check()

    for found in schema.get_all_operations():
        if found.ok().path != "/api/feed":  # It never ends.
            await asyncio.to_thread(exercise, found.ok())


async def test_the_document_describes_each_route_and_leaves_out_the_consoles_own(site):
    paths = (await site.ann.get("/openapi.json")).json()["paths"]
    assert [
        path for path, methods in paths.items() if not all("description" in m for m in methods.values())
    ] == []
    own = {path.rpartition("/")[2] for path in site.described()["paths"].keys() - paths.keys()}
    assert own == {"session", "feed", "timeline", "saw", "contents"}
