import { api, get, post } from "../api.js";
import { fill, h, sync, to } from "../dom.js";
import { asText, date, duration, money, number, shorten, tokens } from "../format.js";
import { follower, paced } from "../live.js";
import { noteCard } from "../plans.js";
import { requestCard } from "../request.js";
import { TITLE, timeline } from "../timeline.js";
import {
  button,
  card,
  careful,
  form,
  heading,
  meta,
  pairs,
  pill,
  report,
  stats,
  time,
  toast,
} from "../widgets.js";

export default async function page({ id, me, signal, watch }) {
  const steps = timeline();
  const [head, figures, pending, facts, notes, foot] = ["", "", "stack", "", "stack", ""].map((kind) =>
    h(`div.${kind}`),
  );
  const draft = h("p.prose.typing");
  const follow = follower(signal, (event, data) => {
    if (event === "delta") return data.drop ? fill(draft) : draft.append(data.text);
    if (event === "decided" || event === "end") fill(draft);
    return refresh();
  });
  let run;
  const load = async () => {
    const found = await get(api`runs/${id}/timeline`, { signal });
    run = found.run;
    const mine = !run.parent && (me.operator || run.user === me.id);
    sync(head, [run.status], () => header(found, me, mine, refresh));
    fill(figures, usage(run.usage));
    sync(pending, run.pending, (request) => requestCard(request, refresh));
    steps.update(found);
    sync(facts, [[run.outcomes, run.status]], () => about(run, mine, refresh));
    sync(notes, Object.entries(found.notes), noteCard);
    sync(foot, mine && isOpen(run) ? [id] : [], () => steering(run, refresh));
    follow(run);
  };
  const refresh = paced(load, signal, report);
  await load();
  document.title = `${shorten(run.message, 50)} · Searoom`;
  watch({ thread: run.thread }, (event, data) => {
    const listed = data.runs?.find((each) => each.id === id);
    if (isOpen(run) ? event !== "lost" : listed && listed.updated !== run.updated) refresh();
  });
  const story = h(
    "div.stack",
    pending,
    h("section.card", { "aria-label": "Timeline" }, steps.node, draft),
    foot,
  );
  return [head, figures, h("div.columns", story, h("div.stack", notes, facts))];
}

const wrote = (call) => call.attempts > 0 || Boolean(call.child) || call.nested.some(wrote);
const isOpen = (run) => run.status === "running" || run.status === "waiting";

function header({ run, entries }, me, mine, refresh) {
  const act = (action, body) => post(api`runs/${run.id}/${action}`, body).finally(refresh);
  const undo = async () => (location.hash = to(["runs", (await act("undo")).id]));
  return h(
    "div",
    heading(
      shorten(run.message, TITLE),
      meta(
        pill(run.status),
        run.dry_run && "dry run",
        `${run.agent} for ${run.user}`,
        run.labels.objective?.trigger,
        time(run.created),
      ),
      run.user === me.id && !run.parent && h("a.button", { href: to(["chat", run.thread]) }, "Open in chat"),
      mine && run.status === "failed" && button("Try again", () => act("resume")),
      mine &&
        isOpen(run) &&
        careful(
          "Cancel run",
          "The run stops for good. What it has done stays done.",
          (reason) => act("cancel", { reason }),
          { why: true },
        ),
      mine &&
        me.operator &&
        !isOpen(run) &&
        !run.undoes &&
        entries.some((entry) => entry.calls.some(wrote)) &&
        careful(
          "Undo",
          "A new run compensates for this one's writes, the last first, where their tools say how.",
          undo,
        ),
    ),
    run.error && h("p.banner.prose", run.error),
  );
}

function usage(spent) {
  return stats({
    Steps: number(spent.steps),
    "Tool calls": number(spent.tool_calls),
    "Model calls": number(spent.model_calls),
    Tokens: number(tokens(spent)),
    Cost: money(spent.cost),
    "Working time": duration(spent.seconds),
  });
}

function about(run, mine, refresh) {
  const link = (id) => id && h("a.mono", { href: to(["runs", id]) }, id);
  const rate = (text, value) =>
    button(text, () => post(api`runs/${run.id}/outcomes`, { name: "feedback", value }).then(refresh));
  return card(
    "About",
    pairs([
      ["Run", h("code", run.id)],
      ["Thread", !run.parent && h("a.mono", { href: to(["runs"], { thread: run.thread }) }, run.thread)],
      ["Child of", link(run.parent)],
      ["Undoes", link(run.undoes)],
      ["Started", date(run.created)],
      ...Object.entries(run.labels).map(([name, value]) => [name, shorten(asText(value), 200)]),
      ...Object.entries(run.outcomes).map(([name, value]) => [name, number(value)]),
    ]),
    mine && run.status === "done" && h("div.actions", rate("Helpful", 1), rate("Not helpful", 0)),
  );
}

function steering(run, refresh) {
  const text = h("input", {
    required: true,
    "aria-label": "Steer the run",
    placeholder: "Tell the run something for its next step",
  });
  const submit = async () => {
    await post(api`runs/${run.id}/steer`, { text: text.value });
    text.value = "";
    toast("It will reach the next step.");
    refresh();
  };
  return form(submit, h("div.inline", text, h("button", "Steer")));
}
