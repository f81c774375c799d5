import { api, get, post } from "../api.js";
import { chart } from "../chart.js";
import { fill, h, to } from "../dom.js";
import { count, number } from "../format.js";
import { polled } from "../live.js";
import { diff, some, value } from "../values.js";
import {
  button,
  card,
  careful,
  empty,
  fold,
  heading,
  loading,
  meta,
  pairs,
  pill,
  report,
  time,
} from "../widgets.js";

export default function playbooks({ id, signal }) {
  if (!id) return polled(() => get(api`playbooks`, { signal }), all, signal);
  const opened = new Set();
  return polled(
    () => get(api`playbooks/${id}`, { signal }),
    (book, refresh) => one(book, refresh, opened),
    signal,
  );
}

function all(books) {
  const tile = (book) =>
    h(
      "section.card",
      h("h2", h("a", { href: to(["playbooks", book.agent]) }, book.agent)),
      standing(book),
      curve(book),
    );
  const none = empty("playbooks", "No playbooks", [
    "An agent gets one on its first run with the ",
    h("code", "Learning"),
    " middleware.",
  ]);
  return [
    heading("Playbooks", "What agents have learned to prefer. None of it changes what they may do."),
    some(books) ? h("div.tiles", books.map(tile)) : none,
  ];
}

function standing({ standing: { live, pinned, candidate, owner } }) {
  return meta(
    pill("live", `Version ${live} is live`),
    pinned && pill("pinned"),
    candidate && pill("canary", `Version ${candidate} is on trial`),
    owner && `owned by ${owner}`,
  );
}

function curve(book) {
  const byVersion = Map.groupBy(
    book.curve.filter((point) => point.reward != null),
    (point) => point.version,
  );
  const series = [...byVersion].map(([version, points]) => ({
    name: `Version ${version}`,
    points: points.map((each) => [each.position, each.reward]),
  }));
  return chart("Mean reward", series, { across: (position) => `run ${number(Math.round(position))}` });
}

function one(book, refresh, opened) {
  const { live, pinned, candidate, progress } = book.standing;
  const act = (action, version, reason) =>
    post(api`playbooks/${book.agent}/${action}`, { version, reason }).then(refresh);
  const actions = ({ number: n, status, parent, history }) => {
    if (n === live)
      return pinned
        ? button("Unpin", () => act("unpin"))
        : careful("Pin", "There will be no trials and no automatic rollback until it is unpinned.", () =>
            act("pin", n),
          );
    if (n === candidate) {
      const reject = careful(
        "Reject",
        `The trial of version ${n} ends.`,
        (reason) => act("reject", n, reason),
        { why: true },
      );
      return [status !== "canary" && button("Approve", () => act("approve", n), "primary"), reject];
    }
    const proven = !parent || history.some((change) => change.status === "live");
    return (
      proven &&
      careful(
        n < live ? "Roll back" : "Restore",
        `New runs will use version ${n} in place of version ${live}.`,
        (reason) => act("rollback", n, reason),
        { why: true },
      )
    );
  };
  const version = (each) =>
    h(
      "section.card",
      h("header.split", h("div.line", h("h2", `Version ${each.number}`), pill(each.status)), actions(each)),
      meta(
        each.parent ? `changes the ${each.changed} of version ${each.parent}` : "the empty playbook",
        count(each.runs, "run"),
        each.reward != null && `mean reward ${number(each.reward)}`,
      ),
      each.number === candidate && h("p", `On trial: ${progress}.`),
      fold("Changes and history", () => contents(book.agent, each), opened, each.number),
    );
  return [
    heading(book.agent, standing(book)),
    h("div.stack", card("Mean reward, by version", curve(book)), book.versions.toReversed().map(version)),
  ];
}

function contents(agent, { number: version, history }) {
  const holder = h("div.stack", loading());
  const show = (found) =>
    fill(
      holder,
      some(found.diff) && diff(found.diff),
      some(found.lines) && fold("All that it holds", () => value(found.lines.join("\n"))),
    );
  get(api`playbooks/${agent}/contents`, { query: { version } }).then(show, report);
  return [
    holder,
    pairs(
      history.map((change) => [
        time(change.at),
        h("div.line", pill(change.status), change.reason, change.by && h("span.muted", `by ${change.by}`)),
      ]),
    ),
  ];
}
