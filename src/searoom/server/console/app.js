// Signs in, draws the frame, and shows the page that the address names.
import { api, get, post } from "./api.js";
import { fill, h, to } from "./dom.js";
import { label, relative } from "./format.js";
import { feed } from "./live.js";
import { signIn } from "./pages/signin.js";
import { button, empty, icon, loading, report, toast } from "./widgets.js";

/** Each section's page for a list and for one item. A page is an async function from a view to a node. */
const SECTIONS = {
  runs: { pages: ["runs", "run"] },
  inbox: { pages: ["inbox", "inbox"] },
  chat: { pages: ["chat", "chat"] },
  objectives: { pages: ["objectives", "objectives"], owned: true },
  playbooks: { pages: ["playbooks", "playbooks"], owned: true },
  audit: { pages: ["audit", "audit"], operators: true },
};

const root = document.getElementById("app");
const main = h("main", { tabindex: -1 });
const badge = h("span.badge");
const offline = h("div.offline", { role: "status" });
let me = null;
let leaving = new AbortController();

async function enter() {
  leaving.abort();
  me = null;
  const token = location.hash.match(/^#token=(.*)/)?.[1];
  if (token) history.replaceState(null, "", to(["runs"]));
  try {
    me = await (token ? post(api`session`, { token }) : get(api`me`));
  } catch (error) {
    // A link works once, and people open it again while they are still signed in.
    me = token ? await get(api`me`).catch(() => null) : null;
    if (!me) return fill(root, signIn(enter, (token || error.status !== 401) && error.message));
    toast(`That link no longer works. You are still signed in as ${me.id}.`);
  }
  fill(root, frame(), main);
  return show();
}

function frame() {
  const links = Object.entries(SECTIONS).map(([name, { owned, operators }]) => {
    const hidden = !me.operator && Boolean(owned || operators);
    const link = h(
      "a",
      { href: to([name]), hidden },
      icon(name),
      h("span", label(name)),
      name === "inbox" && badge,
    );
    if (hidden && owned) get(api`${name}`).then((mine) => (link.hidden = !mine.length), report);
    return link;
  });
  const tool = (name, title, work) =>
    Object.assign(button(icon(name), work, "quiet"), { title, ariaLabel: title });
  const signOut = async () => {
    await get(api`session`, { method: "DELETE" });
    me = null;
    leaving.abort();
    fill(root, signIn(enter));
  };
  return h(
    "aside.frame",
    button("Skip to the page", () => main.focus(), "skip"),
    h("a.brand", { href: to(["runs"]) }, h("img", { src: "console/icon.svg", alt: "" }), "Searoom"),
    h("nav", { "aria-label": "Sections" }, links),
    offline,
    h(
      "footer",
      h("div.clip", h("b", me.id), h("small.clip", me.roles.join(", "))),
      tool("theme", "Light or dark", switchTheme),
      tool("leave", "Sign out", signOut),
    ),
  );
}

async function show() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const [path, query] = location.hash.slice(2).split("?");
  const [first, id] = path.split("/");
  const name = first || "runs";
  for (const open of document.querySelectorAll("dialog")) open.close();
  for (const link of root.querySelectorAll("nav a"))
    link.ariaCurrent = link.hash === to([name]) ? "page" : null;
  document.title = `${label(name)} · Searoom`;
  let watching = null;
  const watch = (filters, take) => {
    watching?.abort();
    watching = new AbortController();
    feed(filters, AbortSignal.any([signal, watching.signal]), (event, data) => {
      fill(offline, event === "lost" && "Reconnecting…");
      if (event === "requests") fill(badge, data.filter((each) => each.actions.length).length);
      take?.(event, data);
    });
  };
  fill(main, loading());
  let page;
  try {
    if (!Object.hasOwn(SECTIONS, name)) throw new Error("There is no such page.");
    const module = await import(`./pages/${SECTIONS[name].pages[id ? 1 : 0]}.js`);
    const view = {
      me,
      signal,
      watch,
      id: id && decodeURIComponent(id),
      query: Object.fromEntries(new URLSearchParams(query)),
    };
    page = await module.default(view);
  } catch (error) {
    page = empty("alert", "This page cannot be shown", error.message, button("Try again", show));
  }
  if (signal.aborted) return;
  if (!watching) watch({ limit: 1 });
  fill(main, page);
  scrollTo(0, 0);
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
}

function switchTheme() {
  const now =
    document.documentElement.dataset.theme ??
    (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  document.documentElement.dataset.theme = localStorage.searoomTheme = now === "dark" ? "light" : "dark";
}

function shortcut(event) {
  const box = main.querySelector("[type=search]");
  if (event.key !== "/" || !box || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  box.focus();
}

function refreshTimes() {
  for (const each of document.querySelectorAll("time"))
    fill(each, relative(Date.parse(each.dateTime) / 1000));
}

if (localStorage.searoomTheme) document.documentElement.dataset.theme = localStorage.searoomTheme;
addEventListener("hashchange", () => (me && !location.hash.startsWith("#token=") ? show() : enter()));
addEventListener("signedout", () => {
  if (!me) return;
  me = null;
  leaving.abort();
  fill(root, signIn(enter, "Your session has ended."));
});
addEventListener("keydown", shortcut);
setInterval(refreshTimes, 30_000);
enter();
