import { api, events, get, post } from "../api.js";
import { fill, h, sync, to } from "../dom.js";
import { follower, paced } from "../live.js";
import { requestCard } from "../request.js";
import { prose } from "../values.js";
import { empty, form, meta, pill, report, select, time } from "../widgets.js";

const randomId = () =>
  Array.from(crypto.getRandomValues(new Uint32Array(3)), (each) => each.toString(36)).join("");

export default async function chat({ id, me, signal, watch }) {
  const agents = await get(api`agents`, { signal });
  const thread = id ?? randomId();
  const picker = select(
    { "aria-label": "Agent" },
    agents.map(({ name }) => [name, name]),
  );
  const [turns, tail, threads] = [h("div.stack", { role: "log" }), h("div.stack"), h("div.threads")];
  const [draft, activity] = [h("p.bubble.agent.prose.typing"), h("p.muted.working")];
  const welcome = empty(
    "chat",
    "Start a conversation",
    "Each message starts a run, under the agent's policy.",
  );
  const scroller = h("div.scroller", h("div.stack", welcome, turns, draft, activity, tail));
  let runs = [];
  let streaming = false;

  const hear = (event, data) => {
    if (event === "delta") return data.drop ? fill(draft) : draft.append(data.text);
    const tools = data?.decision?.calls?.map((call) => call.tool);
    if (tools) fill(activity, `Using ${[...new Set(tools)].join(", ") || "its notes"}`);
    // An answer's words stay up until its turn has been fetched.
    if (tools || data?.decision?.objection) fill(draft);
    return ["started", "heard", "steered", "end"].includes(event) && refresh();
  };
  const follow = follower(signal, hear);
  const load = async () => {
    const found = await get(api`threads/${thread}`, { signal });
    runs = found.runs;
    const running = runs.find((run) => run.status === "running");
    const pending = runs.flatMap((run) => run.pending).filter((request) => !isQuestionFor(request));
    const stopped = ["failed", "cancelled"].includes(runs.at(-1).status) ? [runs.at(-1)] : [];
    welcome.remove();
    sync(turns, found.turns, turn);
    sync(tail, [...pending, ...stopped], (each) => (each.kind ? requestCard(each, refresh) : ending(each)));
    if (!running) fill(draft);
    fill(activity, running && (activity.textContent || "Working"));
    if (running && !streaming) follow(running);
  };
  const refresh = paced(load, signal, report);

  let key = randomId(); // Kept until a start is known to have arrived, so that sending again starts no second run.
  const start = async (message) => {
    const body = { agent: picker.value, message, thread, stream: true };
    const stream = events(api`runs`, { body, signal, headers: { "Idempotency-Key": key } });
    const { value: first } = await stream.next();
    key = randomId();
    history.replaceState(null, "", to(["chat", thread]));
    streaming = true;
    const read = async () => {
      hear(...first);
      for await (const [event, data] of stream) hear(event, data);
    };
    read()
      .catch(report)
      .finally(() => ((streaming = false), refresh()));
  };
  const send = (text) => {
    const question = runs.flatMap((run) => run.pending).find(isQuestionFor);
    const open = runs.find(
      (run) => run.status === "running" || run.pending.some((each) => each.kind === "escalation"),
    );
    if (question) return post(api`requests/${question.id}/answer`, { text }).then(() => void refresh());
    return open ? post(api`runs/${open.id}/steer`, { text }).then(() => void refresh()) : start(text);
  };

  if (id) await load();
  if (agents.some(({ name }) => name === runs.at(-1)?.agent)) picker.value = runs.at(-1).agent;
  watch({ user: me.id, limit: 100 }, (event, data) => {
    if (event === "runs") sync(threads, latest(data.runs), (each) => threadLink(each, thread));
    if (event !== "lost" && runs.length && !streaming) refresh();
  });
  const fresh = h("a.button", { href: to(["chat"], { new: !id && thread }) }, "New chat");
  const talk = h(
    "section.talk",
    h("header", h("h1", "Chat"), picker, fresh),
    scroller,
    composer(send, () => (key = randomId())),
  );
  return h(
    "div.chat",
    talk,
    h("aside", { "aria-label": "Conversations" }, h("h2.divider", "Conversations"), threads),
  );
}

const isQuestionFor = (request) => request.kind === "question" && request.actions.includes("answer");

function composer(send, edited) {
  const onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    text.form.requestSubmit();
  };
  const text = h("textarea", {
    rows: 1,
    required: true,
    autofocus: true,
    placeholder: "Message",
    "aria-label": "Message",
    onkeydown,
    oninput: edited,
  });
  const submit = async () => {
    const said = text.value;
    await send(said);
    if (text.value.startsWith(said)) text.value = text.value.slice(said.length);
  };
  return form(submit, h("div.inline", text, h("button.primary", "Send")));
}

function turn({ role, run_id: run, by, text, at }) {
  const why = role === "agent" && h("a", { href: to(["runs", run]) }, "See the steps");
  const bubble = h(`p.bubble.prose.${role}`, prose(text));
  return h(`div.turn.${role}`, bubble, role !== "user" && meta(by, time(at), why));
}

function ending(run) {
  return h("div.line", pill(run.status), run.error, h("a", { href: to(["runs", run.id]) }, "See the steps"));
}

/** Each thread's newest run, under the oldest message that is at hand. */
function latest(runs) {
  return [...Map.groupBy(runs, (run) => run.thread).values()].map((all) => {
    const { thread, agent, status, created } = all[0];
    return { thread, agent, created, waiting: status === "waiting", message: all.at(-1).message };
  });
}

function threadLink({ thread, agent, created, waiting, message }, current) {
  const link = { href: to(["chat", thread]), "aria-current": thread === current && "page" };
  return h("a", link, h("div.clip", message), meta(agent, time(created), waiting && "waiting"));
}
