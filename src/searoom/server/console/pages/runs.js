import { api, get } from "../api.js";
import { fill, h, sync, to } from "../dom.js";
import { label, money, number } from "../format.js";
import { button, empty, heading, loading, pill, row, select, table, time } from "../widgets.js";

const STATUSES = ["running", "waiting", "done", "failed", "cancelled"];
const FILTERS = ["text", "status", "agent", "user", "thread"];

export default async function runs({ me, query, signal, watch }) {
  const names = new Set(
    [...(await get(api`agents`, { signal })).map((agent) => agent.name), query.agent].filter(Boolean),
  );
  const body = h("tbody");
  const list = table(["Message", "Status", "Agent", "User", "Steps", "Tokens", "Cost", "Started"], body);
  const below = h("div.actions.pager", loading());
  list.classList.add("runs");
  list.hidden = true;

  let filters;
  let trail = []; // The `before` of each page up to this one.
  const turn = (pages) => {
    trail = pages;
    watch({ ...filters, before: trail.at(-1) }, (event, data) => {
      if (event === "runs") draw(data);
      else if (event === "lost" && data.status)
        fill(below, empty("alert", "The runs cannot be listed", data.message));
    });
  };
  const draw = ({ runs: found, next }) => {
    sync(body, found, line);
    list.hidden = !found.length;
    const filtered = Object.values(filters).some(Boolean);
    const state = { none: !found.length, filtered, newer: trail.length, next };
    sync(below, [state], () =>
      h(
        "div.actions",
        state.none &&
          filtered &&
          empty("runs", "No run matches", "Search by words from the start of a message, or by a whole id."),
        state.none &&
          !filtered &&
          empty(
            "runs",
            "No runs yet",
            "They appear here as they start.",
            h("a.button.primary", { href: to(["chat"]) }, "Start a chat"),
          ),
        state.newer > 0 && button("Newer", () => turn(trail.slice(0, -1))),
        next && button("Older", () => turn([...trail, next])),
      ),
    );
  };

  let typing;
  const apply = () => {
    if (signal.aborted) return;
    const chosen = new FormData(bar);
    filters = Object.fromEntries(FILTERS.map((name) => [name, chosen.get(name)?.trim()]));
    history.replaceState(null, "", to(["runs"], filters));
    turn([]);
  };
  const oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(apply, 200);
  };
  const box = (name, words, more) =>
    h("input", {
      name,
      value: query[name],
      placeholder: words,
      "aria-label": words,
      maxlength: 200,
      ...more,
    });
  const bar = h(
    "form.filters",
    { role: "search", oninput, onsubmit: (event) => event.preventDefault() },
    box("text", "Search runs", { type: "search" }),
    select(
      { name: "status", "aria-label": "Status" },
      [["", "Any status"], ...STATUSES.map((each) => [each, label(each)])],
      query.status,
    ),
    select(
      { name: "agent", "aria-label": "Agent" },
      [["", "Any agent"], ...[...names].map((each) => [each, each])],
      query.agent,
    ),
    me.operator && box("user", "User"),
    query.thread && box("thread", "Thread"),
  );
  apply();
  const start = h("a.button.primary", { href: to(["chat"]) }, "New run");
  return [
    heading("Runs", me.operator ? "Everyone's, as they happen." : "Yours, as they happen.", start),
    bar,
    list,
    below,
  ];
}

function line(run) {
  const link = h("a.whole", { href: to(["runs", run.id]) }, run.message || run.id);
  // An objective's runs all have its goal as their message. Their ids say what started each.
  const named = run.id.includes(".") && !run.id.startsWith("k.");
  return row(
    named ? [h("code.tag", run.id), " ", link] : link,
    pill(run.status),
    run.agent,
    run.user,
    number(run.steps),
    number(run.tokens),
    money(run.cost),
    time(run.created),
  );
}
