// What keeps pages up to date. A browser has six connections to a server, so hidden tabs hold none.
import { api, events } from "./api.js";
import { h, sync } from "./dom.js";

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const nextVisibility = () =>
  new Promise((resolve) => addEventListener("visibilitychange", resolve, { once: true }));

/** Hand each of a stream's events to `take`, until it ends, the page is left or the tab is hidden. */
async function listen(path, query, signal, take) {
  const hidden = new AbortController();
  addEventListener("visibilitychange", () => hidden.abort(), { signal: hidden.signal });
  const either = AbortSignal.any([signal, hidden.signal]);
  try {
    for await (const [name, data] of events(path, { query, signal: either })) take(name, data);
  } catch (error) {
    if (!either.aborted) throw error;
  } finally {
    hidden.abort();
  }
}

/** Call `take("runs", page)`, `take("requests", list)` and `take("lost", error)` until `signal` says stop. */
export async function feed(filters, signal, take) {
  while (!signal.aborted) {
    if (document.hidden) await nextVisibility();
    try {
      await listen(api`feed`, filters, signal, take);
    } catch (error) {
      take("lost", error);
      await pause(2000);
    }
    await pause(300);
  }
}

/** Returns a function that follows a running run, unless one is being followed. `take` gets "end" last. */
export function follower(signal, take) {
  let busy = false;
  return async (run) => {
    if (busy || run.status !== "running" || document.hidden) return;
    busy = true;
    const pass = (name, data) => name !== "end" && take(name, data);
    // The feed says when the server is lost, and "end" makes the page look again.
    await listen(api`runs/${run.id}/events`, { after: run.seq }, signal, pass).catch(() => pause(2000));
    busy = false;
    if (!signal.aborted) take("end");
  };
}

/** Returns a function that asks for `work`: one at a time, spaced out, and once more if asked meanwhile. */
export function paced(work, signal, failed) {
  let busy = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (busy) return;
    for (busy = true; wanted && !signal.aborted;) {
      wanted = false;
      const began = performance.now();
      await work().catch(failed);
      await pause(Math.max(300, 2 * (performance.now() - began)));
    }
    busy = false;
  };
}

/** For what has no stream: draw `load()` now, and again every few seconds if it has changed. */
export async function polled(load, draw, signal) {
  const holder = h("div");
  const refresh = async () => sync(holder, [await load()], (data) => h("div", draw(data, refresh)));
  await refresh();
  // The feed says when the server is lost.
  const timer = setInterval(
    () => (signal.aborted ? clearInterval(timer) : document.hidden || refresh().catch(console.debug)),
    5000,
  );
  return holder;
}
