// A run's notes: plans as checklists, a search as its tree, and anything else as it is.
import { h } from "./dom.js";
import { asText, label, number, signature } from "./format.js";
import { some, value } from "./values.js";
import { card, fold, meta } from "./widgets.js";

const stage = (place, at) => (place < at ? "done" : place === at ? "now" : "open");
const called = (each) => h("code", `${each.tool ?? each.name}(${signature(each.args)})`);

/** Notes are anyone's to write, so they are told apart by shape. Each reader returns [state, text] pairs. */
const READERS = [
  (note) => note.plan?.[0]?.tool && note.plan.map((each, place) => [stage(place, note.next), called(each)]),
  (note) =>
    note.plan?.[0]?.under &&
    note.plan.map((each, place) => [
      stage(place, note.at),
      [h("small", each.under.map((task) => task.name).join(" › ")), called(each)],
    ]),
  (note) =>
    typeof note.plan?.[0] === "string" && Array.isArray(note.plan) && note.plan.map((each) => ["open", each]),
  (note) =>
    note.tasks &&
    Object.entries(note.tasks).map(([id, task]) => [
      note.status[id] ?? (id === note.current ? "now" : "open"),
      task,
    ]),
  (note) =>
    note.todo && [
      ...Object.keys(note.done ?? {}).map((id) => ["done", id]),
      ...Object.entries(note.todo).map(([id, [step]]) => [
        note.broken?.[id] ? "failed" : "open",
        [h("small", id), called(step)],
      ]),
    ],
  (note) => note[0]?.status && note.map((each) => [each.status, asText(each.text ?? each.content ?? each)]),
];
const MARKS = {
  done: "done",
  completed: "done",
  now: "now",
  doing: "now",
  in_progress: "now",
  failed: "failed",
};

export function noteCard([name, note]) {
  const raw = fold("As data", () => value(note));
  try {
    if (note.tree) return card("Search tree", searched(note), raw);
    const items = READERS.map((read) => read(note)).find((found) => found?.length);
    if (items) return card("Plan", h("ol.checklist", items.map(item)), raw);
  } catch (error) {
    console.debug(`The note "${name}" only looks like a plan.`, error);
  }
  return h(
    "section.card.slim",
    fold(["Notes: ", h("code", name)], () => value(note)),
  );
}

function item([state, text]) {
  return h(`li.${MARKS[state] ?? "open"}`, h("i", { role: "img", "aria-label": state }), h("div", text));
}

function searched({ status, reason, counts, dropped, tree }) {
  const under = Map.groupBy(tree, (node) => node.parent);
  // A state with one successor is not indented, or a long plan would run off the side.
  const chain = (node) => {
    const score = node.score != null && h("span.muted", number(node.score));
    const line = h(
      `div.node.${node.chosen ? "chosen" : ""}`,
      { title: node.state },
      h("code", node.action || "start"),
      score,
    );
    const next = under.get(node.id) ?? [];
    const onward = next.find((each) => each.chosen) ?? (next.length === 1 && next[0]);
    const others = next.filter((each) => each !== onward);
    return [
      line,
      some(others) &&
        h(
          "ul",
          others.map((each) => h("li", chain(each))),
        ),
      onward && chain(onward),
    ];
  };
  const drops = () => dropped.map((each) => h("p", h("code", each.what), " ", h("span.muted", each.reason)));
  return [
    h("p", reason || label(status)),
    meta(
      Object.entries(counts)
        .filter(([, n]) => n)
        .map(([name, n]) => `${number(n)} ${name.replaceAll("_", " ")}`),
    ),
    h("div.tree", chain(tree[0])),
    some(dropped) && fold("What was dropped", drops),
  ];
}
