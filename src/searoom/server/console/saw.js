// What a model was sent, and what it replied.
import { api, get } from "./api.js";
import { fill, h } from "./dom.js";
import { count, label } from "./format.js";
import { some, value, values } from "./values.js";
import { button, dialog, fold, meta } from "./widgets.js";

const LATEST = 30;

export async function showWhatItSaw(runId, reply) {
  const saw = await get(api`runs/${runId}/saw`, { query: { key: reply.key } });
  const spoken = (messages) => messages.map((each) => message(label(each.role), each));
  const older = saw.messages.slice(0, -LATEST);
  const showOlder = () => fill(earlier, spoken(older));
  const earlier = h(
    "div.stack",
    some(older) && button(`Show ${count(older.length, "earlier message")}`, showOlder),
  );
  const tools = () =>
    saw.tools.map((tool) =>
      fold([h("code", tool.name), h("span.muted.clip", tool.description)], () => value(tool)),
    );
  const { input_tokens: read, output_tokens: written, cached_tokens: cached } = reply.usage;
  const body = h(
    "div.stack",
    meta(saw.role, reply.model, `${count(read, "token")} in`, cached && `${cached} cached`, `${written} out`),
    saw.system && message("System", { content: saw.system }),
    some(saw.tools) && fold(`${count(saw.tools.length, "tool")} on offer`, tools),
    saw.output_schema && fold("Output schema", () => value(saw.output_schema)),
    some(saw.settings) && fold("Settings", () => values(saw.settings)),
    earlier,
    spoken(saw.messages.slice(-LATEST)),
    message("Its reply", { ...saw.reply, content: saw.reply.text }),
  );
  dialog("What the model saw", body, "drawer");
}

function message(role, { content, calls = [], media = [] }) {
  return h(
    "section.said",
    h("h3", role),
    content && value(content),
    calls.map((call) => value(`${call.tool} ${JSON.stringify(call.args, null, 2)}`)),
    media.map((each) => h("code.tag", `${each.name} ${each.mime}`)),
  );
}
