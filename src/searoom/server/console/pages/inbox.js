import { api, get } from "../api.js";
import { h, sync } from "../dom.js";
import { count } from "../format.js";
import { requestCard } from "../request.js";
import { empty, heading, report } from "../widgets.js";

const SHOWN = 100;

export default async function inbox({ signal, watch }) {
  const [mine, others, notice] = [h("div.stack"), h("div.stack"), h("div")];
  const theirs = h("section.stack", h("h2.divider", "Waiting for other people"), others);
  const load = async () => draw(await get(api`requests`, { signal }));
  const draw = (requests) => {
    const shown = (request) => requestCard(request, () => load().catch(report));
    const { true: yours = [], false: rest = [] } = Object.groupBy(
      requests,
      (each) => each.actions.length > 0,
    );
    sync(mine, yours.slice(0, SHOWN), shown);
    sync(others, rest.slice(0, SHOWN), shown);
    theirs.hidden = !rest.length;
    sync(notice, [yours.length], (waiting) =>
      waiting
        ? h("p.muted", waiting > SHOWN && `${count(waiting - SHOWN, "newer request")} will follow.`)
        : empty(
            "inbox",
            "Nothing needs you",
            "Approvals, questions and calls in doubt appear here as runs ask for them.",
          ),
    );
  };
  await load();
  watch({ limit: 1 }, (event, data) => event === "requests" && draw(data));
  return h(
    "div.narrow",
    heading("Inbox", "What runs are waiting for, the oldest first."),
    mine,
    notice,
    theirs,
  );
}
