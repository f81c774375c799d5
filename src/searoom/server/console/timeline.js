// A run's entries, from top to bottom.
import { api, get } from "./api.js";
import { fill, h, sync, to } from "./dom.js";
import { count, date, duration, money, signature, tokens } from "./format.js";
import { showWhatItSaw } from "./saw.js";
import { changes, prose, some, value, values } from "./values.js";
import { button, fold, loading, meta, pairs, pill, report } from "./widgets.js";

/** A message of up to this length is the page's title, and is not said twice. */
export const TITLE = 140;
const [FIRST, LAST, MORE] = [20, 40, 250];
const VERDICTS = { allow: "allowed", ask: "asked", deny: "denied" };
const OUTCOMES = {
  approve: "approved",
  reject: "rejected",
  answer: "answered",
  settle: "settled",
  withdraw: "withdrawn",
};
const TITLES = {
  act: "Act",
  ask: "Ask",
  answer: "Answer",
  draft: "Draft, sent back",
  escalate: "Escalate",
  noplan: "No plan",
  started: "Message",
  request: "Request",
  heard: "Reply",
  steered: "Steered",
  replied: "Reply",
  cancelled: "Cancelled",
  resumed: "Resumed",
  remark: "Note",
  outcome: "Outcome",
};

/** Returns the list, and a function that brings it up to date. The middle of a long run is folded away. */
export function timeline() {
  const node = h("ol.timeline");
  const opened = new Set();
  let first = FIRST;
  const update = ({ run, entries }) => {
    const opening = { kind: "started", at: run.created, by: run.user, text: run.message };
    const all = run.message.length > TITLE || !some(entries) ? [opening, ...entries] : [...entries];
    const hidden = all.length - first - LAST;
    if (hidden > 10) all.splice(first, hidden, { hidden });
    const gap = () => {
      const more = (text, amount) => button(text, () => ((first += amount), update({ run, entries })));
      return h(
        "li.gap",
        hidden > MORE && more(`Show ${MORE} more`, MORE),
        more(`Show all ${hidden}`, Infinity),
      );
    };
    sync(node, all, (each) => (each.hidden ? gap() : entry(each, run.id, opened)));
  };
  return { node, update };
}

function entry(each, runId, opened) {
  const { kind, step, replies = [], calls = [], requests = [] } = each;
  const spent = replies.reduce((sum, reply) => sum + tokens(reply.usage), 0);
  const cost = replies.reduce((sum, reply) => sum + (reply.usage.cost ?? NaN), 0);
  const saw = (reply) =>
    button(
      `What the ${replies.length > 1 ? reply.role : "model"} saw`,
      () => showWhatItSaw(runId, reply),
      "link",
    );
  const grounds = pairs([
    ["Goal", each.goal],
    [
      "Evidence",
      some(each.evidence) &&
        h(
          "ul",
          each.evidence.map((line) => h("li", line)),
        ),
    ],
    [
      "Options",
      some(each.options) &&
        h(
          "div.tags",
          each.options.map((option) => h("span.tag", option)),
        ),
    ],
    ["Feedback", each.feedback],
  ]);
  const shown = (said) => (typeof said === "string" ? h("p.prose", prose(said)) : value(said));
  const output = each.output != null && shown(each.output);
  return h(
    `li.entry.${kind}.${step == null ? "aside" : "step"}`,
    h("span.dot", { title: date(each.at) }, step != null && String(step)),
    h(
      "div.stack",
      h(
        "header",
        h("h3", TITLES[kind] ?? kind),
        meta(
          each.by,
          each.seconds != null && duration(each.seconds),
          spent && count(spent, "token"),
          cost && money(cost),
        ),
        h("div.actions", replies.map(saw)),
      ),
      each.text && h("p.prose", each.text),
      kind === "remark" && output ? fold("Details", () => output, opened, each.seq) : output,
      calls.map((made) => call(made, opened)),
      requests.map(resolution),
      grounds.hasChildNodes() && h("div.grounds", grounds),
    ),
  );
}

function call(made, opened) {
  if (made.child) return child(made, opened);
  const { verdict, status } = made;
  const doubted = made.requests.some((each) => each.kind === "in_doubt" && !each.resolution);
  const state = doubted ? "in_doubt" : (status ?? (verdict?.action === "ask" ? "waiting" : "running"));
  const summary = [
    h("code.clip", h("b", made.tool), " ", signature(made.args)),
    made.seconds != null && h("span.muted", duration(made.seconds)),
    pill(state, state === "ok" ? "OK" : undefined),
  ];
  const rules = verdict && [...verdict.rules, verdict.limit].filter(Boolean);
  const approved = made.requests.some((each) => each.resolution?.action === "approve");
  const nested = () => made.nested.map((each) => call(each, opened));
  const action = verdict?.action === "allow" && some(verdict.approved_by) ? "ask" : verdict?.action;
  return h(
    "div.call",
    fold(summary, () => details(made), opened, made.path),
    verdict &&
      (action !== "allow" || some(rules)) &&
      h(
        "div.line",
        h("span.muted", "Gate"),
        pill(VERDICTS[action]),
        rules.map((rule) => h("code.tag", rule)),
        verdict.reason,
      ),
    made.requests.map(resolution),
    approved && made.proposed && changes(made.proposed, pick(made.args, made.proposed)),
    made.nested.length > 5
      ? fold(count(made.nested.length, "nested call"), nested, opened, `${made.path}/all`)
      : nested(),
  );
}

/** Validation fills in defaults, and those are nobody's edit. */
const pick = (args, like) =>
  Object.fromEntries(Object.entries(args).filter(([name]) => Object.hasOwn(like, name)));

function details(made) {
  if (!made.args) return h("p.muted", "Arguments and results are for operators.");
  const { verdict } = made;
  return pairs([
    ["Arguments", some(made.args) && value(made.args)],
    ["Proposed", made.proposed && value(made.proposed)],
    [
      "Gate",
      verdict && `${VERDICTS[verdict.action]}, by ${verdict.limit || verdict.rules.join(", ") || "default"}`,
    ],
    ["Facts", values(verdict?.facts)],
    ["Penalties", values(verdict?.penalties)],
    ["Attempts", made.attempts > 1 && String(made.attempts)],
    [["Result", made.untrusted && pill("untrusted")], made.status && value(made.result)],
  ]);
}

function child(made, opened) {
  const body = () => {
    const holder = h("div", loading());
    const inner = timeline();
    get(api`runs/${made.child}/timeline`).then(
      (found) => (inner.update(found), fill(holder, inner.node)),
      report,
    );
    return [h("a", { href: to(["runs", made.child]) }, "Open on its own page"), holder];
  };
  return fold(["Child run", h("code", made.tool)], body, opened, made.path);
}

function resolution({ resolution: word, approved_by, waits_for }) {
  if (!word) return h("div.line", pill("waiting"), `for ${waits_for}`);
  const people = new Set([...approved_by, word.by].filter(Boolean));
  const by = word.action === "approve" ? [...people].join(", ") : word.by;
  const outcome = pill(OUTCOMES[word.action] ?? word.action);
  return h("div.line", outcome, by && `by ${by}`, word.text && h("q", word.text));
}
