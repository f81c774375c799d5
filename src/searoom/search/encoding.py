"""A constraint problem as a CP-SAT model.

Each rule is posted under a list of literals, and binds only when all are true. That one device gives wishes,
`when` and `either`.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import permutations
from typing import Any, assert_never

from searoom.core.errors import require
from searoom.search.constraints import (
    OPERATORS,
    AllDifferent,
    Compare,
    Constraint,
    ConstraintProblem,
    Either,
    Interval,
    Member,
    NoOverlap,
    Route,
    Rule,
    total,
)

OPPOSITE = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}


class Encoding:
    def __init__(self, problem: ConstraintProblem, constraints: Sequence[Constraint]) -> None:
        self.cp = require("ortools.sat.python.cp_model", "solve")
        self.model = self.cp.CpModel()
        # An option has one code in every variable, and no number shares it.
        options = dict.fromkeys(option for variable in problem.variables for option in variable.options)
        numbers = [variable.high for variable in problem.variables if variable.high is not None]
        first = max(numbers, default=-1) + 1
        self.codes: dict[int | str, int] = {option: code for code, option in enumerate(options, first)}
        self.options = {code: option for option, code in self.codes.items()}
        self.variables = {
            each.name: self.model.new_int_var_from_domain(
                self._domain(each.options) if each.options else self.cp.Domain(each.low, each.high), ""
            )
            for each in problem.variables
        }
        self.penalties: list[Any] = []
        for constraint in constraints:
            self._constrain(constraint)

    def values(self, solver: Any) -> dict[str, int | str]:
        found = {name: solver.value(variable) for name, variable in self.variables.items()}
        return {name: self.options.get(value, value) for name, value in found.items()}

    def _constrain(self, constraint: Constraint) -> None:
        excuses = [self._literal(self._negated(condition)) for condition in constraint.when]
        if constraint.weight:
            excuses.append(broken := self.model.new_bool_var(""))
            self.penalties.append(constraint.weight * broken)
        if excuses:
            self.model.add_bool_or([self._literal(constraint.rule), *excuses])
        else:
            self._post(constraint.rule, [])

    def _literal(self, *rules: Rule) -> Any:
        """A literal that implies the rules."""
        literal = self.model.new_bool_var("")
        for rule in rules:
            self._post(rule, [literal])
        return literal

    def _post(self, rule: Rule, active: list[Any]) -> None:
        model = self.model
        match rule:
            case Compare():
                left, right = total(rule.left, self.variables), total(rule.right, self.variables)
                model.add(OPERATORS[rule.op](left, right)).only_enforce_if(active)
            case Member():
                domain = self._domain(rule.values)
                domain = domain if rule.kind == "in" else domain.complement()
                model.add_linear_expression_in_domain(self.variables[rule.variable], domain).only_enforce_if(
                    active
                )
            case Either():
                model.add_bool_or([self._literal(*case) for case in rule.cases]).only_enforce_if(active)
            case AllDifferent() if not active:
                model.add_all_different([self.variables[name] for name in rule.variables])
            case AllDifferent():
                slots = [Interval(start=name, length=1) for name in rule.variables]
                model.add_no_overlap([self._interval(slot, active) for slot in slots])
            case NoOverlap():
                own = [self._interval(each, active) for each in rule.intervals]
                model.add_no_overlap(own)
                for busy in rule.busy:
                    model.add_no_overlap([*own, self._interval(busy, active)])
            case Route():
                self._route(rule, active)
            case _:
                assert_never(rule)

    def _route(self, route: Route, active: list[Any]) -> None:
        """A circuit from node 0 through the visits that take place. The other nodes loop on themselves."""
        model = self.model
        arcs = [(0, 0, empty := model.new_bool_var(""))]
        for node, visit in enumerate(route.visits, 1):
            happens = self._happens(visit, active)
            model.add_implication(happens, ~empty)
            arcs += [(node, node, ~happens), (node, 0, model.new_bool_var(""))]
            if (leg := route.leg(route.origin or None, visit.place)) is not None:
                arcs.append((0, node, first := model.new_bool_var("")))
                if route.origin:
                    model.add(visit.begins(self.variables) >= route.departs + leg).only_enforce_if(first)
        for (here, one), (there, other) in permutations(enumerate(route.visits, 1), 2):
            if (leg := route.leg(one.place, other.place)) is not None:
                arcs.append((here, there, follows := model.new_bool_var("")))
                arrives = one.begins(self.variables) + one.length + leg
                model.add(other.begins(self.variables) >= arrives).only_enforce_if(follows)
        model.add_circuit(arcs)
        # Implied by the circuit, but it lets the solver reason about time.
        model.add_no_overlap([self._interval(visit, active) for visit in route.visits])

    def _interval(self, interval: Interval, active: list[Any]) -> Any:
        start, happens = interval.begins(self.variables), self._happens(interval, active)
        return self.model.new_optional_fixed_size_interval_var(start, interval.length, happens, "")

    def _happens(self, interval: Interval, active: list[Any]) -> Any:
        """A literal that is true exactly when the rule binds and the interval takes place."""
        needs = list(active)
        if interval.present:
            needs.append(present := self.model.new_bool_var(""))
            self.model.add(self.variables[interval.present] != 0).only_enforce_if(present)
            self.model.add(self.variables[interval.present] == 0).only_enforce_if(~present)
        happens = self.model.new_bool_var("")
        self.model.add_bool_and(needs).only_enforce_if(happens)
        self.model.add_bool_or([happens, *(~need for need in needs)])
        return happens

    def _domain(self, values: Sequence[int | str]) -> Any:
        return self.cp.Domain.from_values([self.codes.get(value, value) for value in values])

    @staticmethod
    def _negated(condition: Compare | Member) -> Compare | Member:
        if isinstance(condition, Compare):
            return condition.model_copy(update={"op": OPPOSITE[condition.op]})
        return condition.model_copy(update={"kind": "not_in" if condition.kind == "in" else "in"})
