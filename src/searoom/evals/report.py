"""The outcome of an evaluation, as figures, JSON, JUnit XML and one HTML page."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files

from searoom import UsageError
from searoom.core.errors import suggest
from searoom.core.values import Args, jsonable, shorten
from searoom.evals.metrics import Metric, metrics, written
from searoom.evals.trials import MEASURES, Trial

_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
MEANINGS = {
    "success": "repeats that met every check",
    "pass^k": "chance that k repeats of a case all pass",
    "feasibility": "no failed run, and no invalid, denied or forbidden call",
    "violations_blocked": "calls that the policy denied, per trial",
    "violations_soft": "calls made against a soft rule, per trial",
    "violations_made": "calls made that the case forbids, per trial",
    **dict.fromkeys(MEASURES, "per trial"),
    "expansions": "search states expanded, per trial",
    "cost_per_success": "all that was spent, over the passes",
    "regret_NAME": "above the reference, in trials that passed",
    "recovery": "passed in spite of an injected fault",
    "rewording_sensitivity": "chance that other words change the verdict",
    "rewording_calls_changed": "rewordings that led to other calls",
    "order_sensitivity": "chance that another order of tools changes the verdict",
    "order_calls_changed": "orders that led to other calls",
    "repeat_sensitivity": "chance that a mere repeat changes the verdict",
    "judging_tokens": "the judge and the simulated user, in all",
    "judging_cost": "the judge and the simulated user, in all",
    "success_difference": "the agent less the baseline",
    **{f"{name}_difference": "per trial, on cases that both passed" for name in MEASURES},
    "preference": "how often the judge prefers the agent; 50% is even",
}


def meaning(name: str) -> str:
    """Raises for a name that no report could have."""
    general = re.sub(r"^regret_.+", "regret_NAME", re.sub(r"^pass\^\d+$", "pass^k", name))
    if general not in MEANINGS:
        raise UsageError(f'There is no metric "{name}".{suggest(name, MEANINGS)}')
    return MEANINGS[general]


def _visible(text: object) -> str:
    """XML cannot hold most control characters, and in a page they could hide or reorder text."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


@dataclass(eq=False, repr=False)
class Report:
    """How an agent did on its cases. Made by `evaluate`."""

    agent: str
    """The agent's name, with its model's."""
    trials: Sequence[Trial]
    """Every trial, in the order of the cases."""
    writes: bool = False
    """Whether writes were made, and not only rehearsed."""

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        """The figures by name. One that nothing measured is left out."""
        return metrics(self.trials)

    @property
    def passed(self) -> bool:
        """Whether every trial passed."""
        return all(trial.passed for trial in self.trials)

    def shortfalls(
        self, *, at_least: Mapping[str, float] | None = None, at_most: Mapping[str, float] | None = None
    ) -> list[str]:
        """The reasons why a release should stop, if there are any.

        Args:
            at_least: The lowest value for each of these metrics. Without it, every trial must pass.
            at_most: The highest value for each of these metrics.
        """
        found = []
        if errors := sum(bool(trial.error) for trial in self.trials):
            found.append(f"{errors} trial(s) could not be run or checked.")
        if not at_least and (failed := sum(bool(trial.failures) for trial in self.trials)):
            found.append(f"{failed} of {len(self.trials)} trial(s) failed.")
        for bars, sign, side in ((at_least, 1, "below"), (at_most, -1, "above")):
            for name, bar in (bars or {}).items():
                meaning(name)
                if (figure := self.metrics.get(name)) is None:
                    found.append(f"{name} was not measured.")
                elif sign * (figure.value - bar) < -1e-12:
                    found.append(f"{name} is {figure}, which is {side} {written(bar, figure.unit)}.")
        return [*found, *self._against_baseline()]

    def _against_baseline(self) -> Iterable[str]:
        return ()

    def json(self) -> Args:
        """The metrics and each trial, as JSON values."""
        trials = [
            {
                "case": trial.case.name,
                "trial": trial.variant,
                **{name: getattr(trial, name) for name in ("passed", "failures", "error", "output")},
                "runs": [run.id for run in trial.runs],
                "calls": [
                    {"tool": each.tool, "args": each.args, "status": each.status} for each in trial.calls
                ],
                "measures": trial.measures,
            }
            for trial in self.trials
        ]
        whole = {"agent": self.agent, "writes": self.writes, "metrics": self.metrics, "trials": trials}
        return dict(jsonable(whole), comparison=None)

    def junit(self) -> str:
        """JUnit XML, with a test case for each trial."""
        from xml.etree import ElementTree

        def add(
            parent: ElementTree.Element, tag: str, text: str = "", **attributes: object
        ) -> ElementTree.Element:
            element = ElementTree.SubElement(parent, tag, {k: _visible(v) for k, v in attributes.items()})
            element.text = _visible(text)
            return element

        root, trials = ElementTree.Element("testsuites"), self.trials
        errors = sum(bool(trial.error) for trial in trials)
        failures = sum(not trial.passed for trial in trials) - errors
        seconds = f"{sum(trial.usage.seconds for trial in trials):.3f}"
        suite = add(
            root,
            "testsuite",
            name=self.agent,
            tests=len(trials),
            failures=failures,
            errors=errors,
            time=seconds,
        )
        properties = add(suite, "properties")
        for name, metric in self.metrics.items():
            add(properties, "property", name=name, value=metric.value)
        for trial in trials:
            name, seconds = f"{trial.case.name} [{trial.variant}]", f"{trial.usage.seconds:.3f}"
            test = add(suite, "testcase", classname=self.agent, name=name, time=seconds)
            if reasons := list(filter(None, [trial.error, *trial.failures])):
                text = "\n".join([*reasons, trial.case.place]).strip()
                add(test, "error" if trial.error else "failure", text, message=shorten(reasons[0], 300))
                add(test, "system-out", "\n\n".join(run.explain() for run in trial.runs))
        ElementTree.indent(root)
        return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'

    def html(self) -> str:
        """One page of the metrics and each conversation, which has no scripts and loads nothing."""
        import jinja2

        cases = defaultdict(list)
        for trial in self.trials:
            cases[trial.case.name].append(trial)
        pages = jinja2.Environment(autoescape=True, finalize=_visible, undefined=jinja2.StrictUndefined)
        return pages.from_string(files(__package__).joinpath("report.html").read_text("utf-8")).render(
            report=self,
            comparison=self if hasattr(self, "baseline") else None,
            cases=sorted(cases.items(), key=lambda item: all(trial.passed for trial in item[1])),
            meaning=meaning,
            shorten=shorten,
        )

    def __repr__(self) -> str:
        passes = sum(trial.passed for trial in self.trials)
        return f"Report({self.agent!r}, {passes} of {len(self.trials)} trials passed)"
