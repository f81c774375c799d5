import { api, get, post } from "../api.js";
import { chart } from "../chart.js";
import { h, to } from "../dom.js";
import { label, minute, money, number } from "../format.js";
import { polled } from "../live.js";
import { some, value } from "../values.js";
import {
  button,
  card,
  careful,
  empty,
  heading,
  meta,
  meter,
  pairs,
  pill,
  row,
  table,
  time,
  toast,
} from "../widgets.js";

export default function objectives({ id, signal }) {
  const steady = (objective) => ({ ...objective, now: null }); // Or each poll would look like a change.
  if (id) return polled(() => get(api`objectives/${id}`, { signal }).then(steady), one, signal);
  return polled(async () => (await get(api`objectives`, { signal })).map(steady), all, signal);
}

function all(found) {
  const tile = (objective) =>
    h(
      "section.card",
      h(
        "header.split",
        h("h2", h("a", { href: to(["objectives", objective.name]) }, objective.name)),
        pill(objective.phase),
      ),
      h("p.muted", objective.goal),
      measure(objective),
      budget(objective),
    );
  const none = empty(
    "objectives",
    "No objectives",
    "An objective is a goal that an agent pursues over many runs, with an owner, a budget and a target.",
  );
  return [
    heading("Objectives", "Each against its target."),
    some(found) ? h("div.tiles", found.map(tile)) : none,
  ];
}

function one(objective, refresh) {
  const { name, phase, runs, log, state } = objective;
  const act = (action, reason) => post(api`objectives/${name}/${action}`, { reason }).then(refresh);
  const line = (run) =>
    row(
      run.status === "queued" ? run.id : h("a.whole", { href: to(["runs", run.id]) }, run.id),
      pill(run.status),
      run.trigger,
      number(run.outcome),
      time(run.due),
    );
  return [
    heading(
      name,
      meta(pill(phase), objective.goal),
      phase === "active" && [
        button("Run now", () => act("fire").then(() => toast("A run is queued."))),
        button("Pause", () => act("pause")),
      ],
      ["paused", "escalated"].includes(phase) && button("Resume", () => act("resume"), "primary"),
      phase !== "stopped" &&
        careful("Stop", "It will start no more runs.", (reason) => act("stop", reason), { why: true }),
    ),
    objective.reason && h("p.banner.mild", objective.reason),
    h(
      "div.columns",
      h(
        "div.stack",
        h("section.card", measure(objective)),
        card(
          "Latest runs",
          some(runs)
            ? table(["Run", "Status", "Trigger", "Outcome", "Due"], runs.map(line))
            : h("p.muted", "None yet."),
        ),
      ),
      h(
        "div.stack",
        card(
          "About",
          pairs([
            ["Agent", h("a", { href: to(["runs"], { agent: objective.agent }) }, objective.agent)],
            ["Owner", objective.owner],
            ["Triggers", objective.triggers.map((each) => h("div", each))],
            ["Next tick", objective.next && time(objective.next)],
            [
              "Runs",
              Object.entries(objective.counts)
                .map(([status, n]) => `${number(n)} ${status}`)
                .join(", "),
            ],
          ]),
        ),
        card("Budget", budget(objective)),
        some(state) && card("State", value(state)),
        some(log) && card("History", pairs(log.toReversed().map((each) => [time(each.at), each.text]))),
      ),
    ),
  ];
}

function measure({ measure: name, value: now, at_least: least, at_most: most, met, history }) {
  if (!name) return h("p.muted", "It has no measure.");
  const bounds = [
    least != null && `at least ${number(least)}`,
    most != null && `at most ${number(most)}`,
  ].filter(Boolean);
  const points = history.filter((each) => each.value != null).map((each) => [each.at, each.value]);
  const standing =
    met != null && some(bounds) && (met ? pill("met", "On target") : pill("missed", "Off target"));
  return [
    h(
      "div.line",
      h("span.figure", number(now)),
      h("span.muted", [name, some(bounds) && `target ${bounds.join(" and ")}`].filter(Boolean).join(", ")),
      standing,
    ),
    chart(name, [{ name, points }], { target: least ?? most, across: minute }),
  ];
}

function budget({ budget: limits, used, window }) {
  return Object.entries(limits).map(([kind, limit]) => {
    const spell = kind === "cost" ? money : number;
    const words = `${label(kind)}: ${spell(used[kind])} of ${spell(limit)} in ${window}`;
    return h("div.field", h("span", words), meter(used[kind] / limit, words));
  });
}
