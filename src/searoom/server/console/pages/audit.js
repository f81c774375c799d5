import { api, get } from "../api.js";
import { h, to } from "../dom.js";
import { count, label, money, number } from "../format.js";
import { some } from "../values.js";
import { card, empty, fold, heading, pill, row, select, table } from "../widgets.js";

const GATES = {
  denied: ["ok", "Always denied"],
  asks: ["ok", "Asks a person"],
  unasked: ["waiting", "May run unasked"],
  unknown: ["unknown"],
};

export default async function audit({ id, signal }) {
  const names = (await get(api`agents`, { signal })).map((agent) => agent.name);
  if (!names.length) return empty("audit", "No agent is served");
  const found = await get(api`audit/${id ?? names[0]}`, { signal });
  const onchange = (event) => (location.hash = to(["audit", event.target.value]));
  const picker = select(
    { "aria-label": "Agent", onchange },
    names.map((name) => [name, name]),
    found.agent,
  );
  const limits = Object.keys(found.day).map((name) =>
    row(label(name), name in found.run && bound(name, found.run[name]), bound(name, found.day[name])),
  );
  return [
    heading(
      "Audit",
      `Where this agent's agency lives, from its configuration and ${count(found.runs_read, "run")}.`,
      picker,
    ),
    h(
      "div.columns",
      h(
        "div.stack",
        h(
          "section.card",
          h("p.figure", label(found.level)),
          h("p.muted", found.why),
          found.warnings.map((each) => h("p.banner.mild", each)),
        ),
        card("Findings", h("div.findings", found.findings.map(finding))),
      ),
      h(
        "div.stack",
        card("The most it can spend", table(["Measure", "A run", "A day"], limits)),
        card(
          "What it can change",
          some(found.writes) ? found.writes.map(write) : h("p.muted", "It has no tool that writes."),
        ),
      ),
    ),
  ];
}

const bound = (name, most) =>
  most == null ? h("span.muted", "No limit") : name === "cost" ? money(most) : number(most);
const listed = (lines) => lines.map((line) => h("p.muted", line));

function finding({ question, answer, evidence }) {
  const said =
    answer === "yes"
      ? pill("active", "Yes")
      : pill("", ["no", "unknown"].includes(answer) ? label(answer) : answer);
  return fold([h("span.question", question), said], () => listed(evidence));
}

function write({ tool, gate, run, day, undo, evidence }) {
  const most = (limits, span) =>
    Object.entries(limits).map(([unit, n]) => `At most ${number(n)} ${unit} ${span}.`);
  const lines = [
    ...evidence,
    ...most(run, "in a run"),
    ...most(day, "in a day"),
    undo ? "It can be undone." : "It cannot be undone.",
  ];
  return fold([h("code.question", tool), pill(...GATES[gate])], () => listed(lines));
}
