// What a run waits for, with the ways in which this person may decide it.
import { api, post } from "./api.js";
import { fill, h, to } from "./dom.js";
import { editor } from "./editor.js";
import { visible } from "./format.js";
import { preview, some, values } from "./values.js";
import { button, field, form, meta, pill, time, toast, tone } from "./widgets.js";

const DONE = { approve: "Approved.", reject: "Rejected.", answer: "Sent.", settle: "Settled." };

/** `decided` is called once the server has this person's word. */
export function requestCard(request, decided) {
  const controls = h("div.controls");
  const send = async (action, body) => {
    const after = await post(api`requests/${request.id}/${action}`, body);
    const short = action === "approve" && !after.resolution;
    toast(short ? `Approved. It still needs ${after.waits_for}.` : DONE[action]);
    decided();
  };
  const open = (make) => {
    const back = button("Back", () => open(choices), "quiet");
    fill(controls, make(request, { send, open, back }));
    if (controls.isConnected) controls.querySelector("input, textarea, select, button")?.focus();
  };
  open(choices);
  const title = request.tool ? h("code", request.tool) : `From ${request.agent}`;
  return h(
    `article.card.request.${tone(request.kind)}`,
    h(
      "header",
      pill(request.kind),
      h("h2", title),
      request.rules.map((rule) => h("code.tag", rule)),
    ),
    meta(
      h("a", { href: to(["runs", request.run_id]) }, `${request.agent} for ${request.user}`),
      time(request.created),
      `needs ${request.waits_for}`,
      some(request.approved_by) && `approved by ${request.approved_by.join(", ")}`,
      request.deadline && h("span", "times out ", time(request.deadline)),
    ),
    h("p.prose", visible(request.text)),
    values(request.args),
    request.preview && preview(request.preview),
    controls,
  );
}

function choices(request, { send, open }) {
  const may = (action) => request.actions.includes(action);
  if (may("settle")) return settling(send);
  const buttons = [
    may("approve") && button("Approve", () => send("approve"), "primary"),
    may("approve") &&
      (some(request.args) || some(request.parameters?.properties)) &&
      button("Edit", () => open(editing)),
    may("reject") && button("Reject", () => open(rejecting), "danger"),
  ];
  if (may("answer")) return answering(send, request.kind === "escalation", buttons);
  return buttons.some(Boolean) && h("div.actions", buttons);
}

function editing(request, { send, back }) {
  const { node, edits } = editor(request.args, request.parameters);
  const submit = () => send("approve", some(edits()) ? { args: edits() } : {});
  const note = h("span.muted", "The policy checks the edited call again.");
  return form(submit, node, h("div.actions", h("button.primary", "Approve with changes"), back, note));
}

function rejecting(_, { send, back }) {
  const reason = h("input");
  const actions = h("div.actions", h("button.danger", "Reject"), back);
  return form(
    () => send("reject", { reason: reason.value }),
    field("Reason, which the agent will read", reason),
    actions,
  );
}

function answering(send, escalated, others) {
  const text = h("textarea", { rows: 2, required: true });
  const submit = async (way) => {
    await send("answer", { text: text.value, hand_back: !escalated || way === "back" });
    text.value = "";
  };
  const ways = escalated
    ? [
        h("button.primary", "Reply to the user"),
        h("button", { value: "back" }, "Hand back to the agent"),
      ]
    : h("button.primary", "Answer");
  return form(
    submit,
    field(escalated ? "Your message" : "Your answer", text),
    h("div.actions", ways, others),
  );
}

function settling(send) {
  const result = h("textarea", { rows: 1 });
  return [
    h(
      "p.muted",
      "Look in the system that this call acts on before you say. A call that did not happen is tried again.",
    ),
    field("Its result, if it happened (optional)", result),
    h(
      "div.actions",
      button("It happened", () => send("settle", { happened: true, result: result.value || null })),
      button("It did not happen", () => send("settle", { happened: false })),
    ),
  ];
}
