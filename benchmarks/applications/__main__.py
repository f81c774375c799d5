"""Sends a few requests to each application through the command line, and replays each run.

It counts failures and replays. Whether a result is right takes reading, so each is printed to standard
error below what was expected. With no --model, only the rules run.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import harness
from searoom.files import read_yaml

REQUESTS = read_yaml(Path(__file__).with_name("requests.yaml"))


def searoom(folder, *args):
    command = [sys.executable, "-m", "searoom", *args]
    env = os.environ | {"SEAROOM_STORE": str(folder / "journal.db")}
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False)


def play(name, request, model, folder):
    options = [*request.get("flags", []), *(["--model", model] if model else []), "--json"]
    done = searoom(folder, "demo", name, request["say"], *options)
    run = json.loads(done.stdout or "{}")
    shown = [run.get("output"), run.get("error"), done.stderr.strip()]
    shown += [each["preview"] or each["text"] for each in run.get("pending", [])]
    print(f"\n{name}: {request['say']}\nExpected: {request['expect']}", file=sys.stderr)
    print(*filter(None, shown), sep="\n", file=sys.stderr)
    return {
        "runs": 1,
        "failed": run.get("status") not in ("done", "waiting"),
        "replayed": "id" in run and searoom(folder, "replay", run["id"]).returncode == 0,
        "model_calls": run.get("usage", {}).get("model_calls", 0),
    }


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--model", help="such as ollama:smol")
    parser.add_argument("--only", nargs="+", choices=list(REQUESTS), default=list(REQUESTS))
    parser.add_argument("--keep", type=Path, help="an empty folder for each run's journal and reports")
    flags = parser.parse_args()
    figures = {"model": flags.model}
    with tempfile.TemporaryDirectory() as scratch:
        for name in flags.only:
            results = []
            for number, request in enumerate(REQUESTS[name], 1):
                folder = Path(flags.keep or scratch, f"{name}-{number}").resolve()
                folder.mkdir(parents=True, exist_ok=True)
                results.append(play(name, request, flags.model, folder))
            figures[name] = {key: sum(each[key] for each in results) for key in results[0]}
    harness.report(flags, figures)


main()
