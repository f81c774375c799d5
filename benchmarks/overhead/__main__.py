"""CPU and disk a step, for Searoom and for each peer that is installed."""

import json
import os
import subprocess
import sys
import tempfile

from benchmarks import harness
from benchmarks.overhead.contestants import IMPORTS

LENGTHS = (10, 100, 1000)
FLAT = ("searoom", "agno")
"""The others take minutes at 1,000 steps, so they run that only with --long."""


def python(*args, env=None):
    command = [sys.executable, *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=True, check=False, env=env)
    if done.returncode:
        print(
            f"left out, {' '.join(map(str, args))[:80]}: {done.stderr.strip().splitlines()[-1:]}",
            file=sys.stderr,
        )
        return None
    return json.loads(done.stdout.splitlines()[-1])


def import_ms(statement):
    """Timed with all bytecode cached, as after a pip install, however each package was installed here."""
    timed = f"import time; t = time.process_time(); {statement}; print((time.process_time() - t) * 1000)"
    with tempfile.TemporaryDirectory() as cache:
        env = os.environ | {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}
        compiled = python("-c", timed, env=env)
        return compiled and min(python("-c", timed, env=env) for _ in range(3))


def ratios(ours, peers):
    def against_best(pick):
        theirs = [pick(each) for each in peers.values() if pick(each)]
        return pick(ours) / min(theirs) if theirs else None

    return {
        "sqlite_ratio": against_best(lambda each: each.get("sqlite_ms", {}).get("100")),
        "disk_ratio": against_best(lambda each: each.get("disk_bytes", {}).get("100")),
        "import_ratio": against_best(lambda each: each["import_ms"]),
        "disk_bytes_a_step": max(ours["disk_bytes"].values()),
    }


def draw(results, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 2.8), layout="constrained")
    axes = figure.subplots()
    ranked = sorted(results, key=lambda name: -results[name]["async_ms"]["100"])
    bars = axes.barh(
        [name.replace("_", " ") for name in ranked],
        [results[name]["async_ms"]["100"] for name in ranked],
        color=["#0b6e99" if name == "searoom" else "#aab4bc" for name in ranked],
    )
    axes.bar_label(bars, fmt=" %.2f")
    axes.set(xlabel="CPU milliseconds a step, over 100 steps with a fake model (less is better)")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=130)


def rounded(value):
    if isinstance(value, dict):
        return {key: rounded(each) for key, each in value.items()}
    return float(f"{value:.3g}") if isinstance(value, float) else value


def main():
    parser = harness.parser(__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=list(IMPORTS), default=list(IMPORTS), help="the peers to run"
    )
    parser.add_argument("--seconds", type=float, default=0.5, help="CPU time to spend on each figure")
    parser.add_argument("--long", action="store_true", help="run every peer at 1,000 steps too")
    parser.add_argument("--chart", metavar="FILE", help="draw the figures")
    flags = parser.parse_args()
    results = {}
    for name in dict.fromkeys(["searoom", *flags.only]):
        lengths = LENGTHS if flags.long or name in FLAT else LENGTHS[:2]
        loaded = import_ms(IMPORTS[name])
        if loaded and (figures := python("-m", "benchmarks.overhead.measure", name, flags.seconds, *lengths)):
            results[name] = figures | {"import_ms": loaded}
    peers = {name: each for name, each in results.items() if name != "searoom"}
    rivals = [min(peers, key=lambda name: peers[name]["async_ms"]["100"])] if peers else []
    in_turns = python("-m", "benchmarks.overhead.turns", *rivals) or {}
    if flags.chart:
        draw(results, flags.chart)
    scale = python("-m", "benchmarks.overhead.scale") or {}
    figures = {"model": "fake", **in_turns, **ratios(results["searoom"], peers), **scale, **results}
    harness.report(flags, rounded(figures))


main()
