// The small parts that pages share.
import { fill, h, svg } from "./dom.js";
import { date, label, relative } from "./format.js";

const TONES = {
  good: "done ok allowed approved answered settled live met active passed",
  warn: "waiting asked approval question escalation canary proposed paused escalated untrusted edited pinned",
  bad: "failed error invalid denied rejected in_doubt missed rolled_back",
  info: "running queued",
};

const ICONS = {
  runs: "M3 12h4l3-8 4 16 3-8h4",
  inbox: "M3 13l3-8h12l3 8v6H3zM3 13h5l1.5 3h5l1.5-3h5",
  chat: "M4 5h16v11H10l-4 4v-4H4z",
  objectives: "M12 3a9 9 0 1 0 .01 0M12 8a4 4 0 1 0 .01 0M12 12h.01",
  playbooks: "M4 4v16h16M8 15l4-5 3 2 5-6",
  audit: "M12 3l8 3v6c0 4-3 7.5-8 9-5-1.5-8-5-8-9V6zM9 12l2 2 4-4",
  theme: "M20 14.5A8.5 8.5 0 1 1 9.5 4a7 7 0 0 0 10.5 10.5z",
  leave: "M10 4H5v16h5M15 8l4 4-4 4M19 12H9",
  close: "M6 6l12 12M18 6L6 18",
  alert: "M12 4l9 16H3zM12 10v4M12 17h.01",
};

export const icon = (name) =>
  svg("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: ICONS[name] }));
export const tone = (word) =>
  Object.keys(TONES).find((each) => TONES[each].split(" ").includes(word.replace(" ", "_"))) ?? "";
export const pill = (word, text = label(word)) => h(`span.pill.${tone(word)}`, text);
export const time = (at) =>
  h("time", { datetime: new Date(at * 1000).toISOString(), title: date(at) }, relative(at));
export const meta = (...parts) =>
  h(
    "div.meta",
    parts
      .flat()
      .filter(Boolean)
      .map((part) => h("span", part)),
  );
export const card = (title, ...body) => h("section.card", h("h2", title), body);
export const loading = () =>
  h("div.loading", { role: "status", "aria-label": "Loading" }, h("i"), h("i"), h("i"));
export const empty = (name, title, ...body) =>
  h(
    "div.empty",
    icon(name),
    h("h2", title),
    body.map((each) => h("p", each)),
  );
export const field = (name, control) => h("label.field", h("span", name), control);

export function heading(title, below, ...actions) {
  return h("header.heading", h("div", h("h1", title), h("div.muted", below)), h("div.actions", actions));
}

export function stats(figures) {
  return h(
    "dl.stats",
    Object.entries(figures).map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );
}

/** Names beside their contents. Those with none are left out. */
export function pairs(entries) {
  return h(
    "dl.pairs",
    entries.filter(([, body]) => body).map(([name, body]) => [h("dt", name), h("dd", body)]),
  );
}

export function table(columns, body) {
  const head = h(
    "thead",
    h(
      "tr",
      columns.map((name) => h("th", { scope: "col" }, name)),
    ),
  );
  return h("div.table", h("table", head, Array.isArray(body) ? h("tbody", body) : body));
}

export const row = (...cells) =>
  h(
    "tr",
    cells.map((cell) => h("td", cell)),
  );

/** `choices` are [value, text] pairs. */
export function select(attributes, choices, chosen) {
  return h(
    "select",
    attributes,
    choices.map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
  );
}

export function meter(share, name) {
  const bar = h("i");
  bar.style.width = `${Math.min(100, share * 100)}%`;
  return h(`span.meter.${share >= 1 ? "full" : ""}`, { role: "img", "aria-label": name }, bar);
}

/** A disclosure whose body is built when it is first opened. `opened` remembers it under `key`. */
export function fold(summary, body, opened = new Set(), key = "") {
  const details = h("details", { open: opened.has(key) }, h("summary", summary));
  const show = () => {
    opened[details.open ? "add" : "delete"](key);
    if (details.open && details.children.length === 1) details.append(h("div.folded", body()));
  };
  details.addEventListener("toggle", show);
  show();
  return details;
}

export function toast(message, kind = "") {
  const shelf = document.getElementById("toasts");
  const note = h(`div.toast.${kind}`, message);
  fill(shelf, note);
  setTimeout(() => note.remove(), kind ? 9000 : 3000);
}

export function report(error) {
  if (error.name !== "AbortError" && error.status !== 401) toast(error.message, "bad");
}

/** A button that ignores clicks while its work is under way, and reports a failure. */
export function button(text, work, kind = "") {
  // The second half of a double click could land on the next request, which has moved up into this one's place.
  const onclick = (event) => event.detail < 2 && busy(element, work).catch(report);
  const element = h(`button.${kind}`, { type: "button", onclick }, text);
  return element;
}

/** A form that is sent by script, with Ctrl+Enter too, and shows a refusal in place. */
export function form(submit, ...children) {
  const fault = h("p.fault", { role: "alert" });
  const onsubmit = (event) => {
    event.preventDefault();
    fill(fault);
    busy(element, () => submit(event.submitter?.value)).catch((error) => fill(fault, error.message));
  };
  const onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) element.requestSubmit();
  };
  const element = h("form", { onsubmit, onkeydown }, children, fault);
  return element;
}

async function busy(element, work) {
  if (element.ariaBusy) return;
  element.ariaBusy = "true"; // Not `disabled`, which would drop the keyboard's place.
  try {
    await work();
  } finally {
    element.ariaBusy = null;
  }
}

export function dialog(title, body, kind = "") {
  const close = h("button.quiet", { "aria-label": "Close", onclick: () => element.close() }, icon("close"));
  const element = h(
    `dialog.${kind}`,
    { "aria-label": title, onclose: () => element.remove() },
    h("header", h("h2", title), close),
    body,
  );
  document.getElementById("app").append(element);
  element.showModal();
  return element;
}

/** A button that says what will happen and asks first. With `why`, `work` is given a reason. */
export function careful(verb, warning, work, { why = false } = {}) {
  return button(verb, () => {
    const reason = h("input", { autofocus: true });
    const submit = async () => {
      await work(reason.value);
      box.close();
    };
    const back = button("Not now", () => box.close());
    const actions = h("div.actions", h("button.primary", verb), back);
    const box = dialog(
      verb,
      form(submit, h("p", warning), why && field("Reason (optional)", reason), actions),
    );
  });
}
