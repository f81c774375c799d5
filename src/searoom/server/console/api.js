// The HTTP API. Addresses are relative, since the server may be mounted under a prefix.
import { search } from "./dom.js";

/** api`runs/${id}/steer`, with each value escaped. */
export function api(texts, ...values) {
  return `api/${String.raw({ raw: texts }, ...values.map(encodeURIComponent))}`;
}

/** JSON.parse, but a whole number that a double cannot hold keeps its digits: it may be an account's. */
export function parse(text) {
  if (!JSON.rawJSON || !/(^|[^.\d])\d{16}/.test(text)) return JSON.parse(text);
  const rounded = (value) => Number.isInteger(value) && !Number.isSafeInteger(value);
  return JSON.parse(text, (_, value, { source }) => (rounded(value) ? JSON.rawJSON(source) : value));
}

async function request(path, { query = {}, body, method, signal, headers } = {}) {
  const response = await fetch(path + search(query), {
    method: method ?? (body ? "POST" : "GET"),
    headers: { "Content-Type": "application/json", ...headers },
    body: body && JSON.stringify(body),
    signal,
  }).catch((error) => {
    throw signal?.aborted ? error : new Error("The server cannot be reached. Check that it is running.");
  });
  if (response.ok) return response;
  if (response.status === 401 && path !== api`session`) dispatchEvent(new Event("signedout"));
  const said = await response.json().catch(() => null);
  const message = said?.error?.message ?? `The server answered ${response.status}.`;
  throw Object.assign(new Error(message), { status: response.status });
}

export async function get(path, options) {
  const text = await (await request(path, options)).text();
  return text ? parse(text) : null;
}

export const post = (path, body = {}) => get(path, { body });

/** Yields [name, data] for each server-sent event. EventSource can neither POST nor say why it failed. */
export async function* events(path, options) {
  const reader = (await request(path, options)).body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done;) {
    const blocks = (rest + chunk.value).split("\n\n");
    rest = blocks.pop();
    for (const block of blocks) {
      const field = (name) => block.match(`(?:^|\n)${name}: ([^\n]*)`)?.[1];
      if (field("event") === "error") throw new Error(parse(field("data")).error.message);
      if (field("data")) yield [field("event"), parse(field("data"))];
    }
  }
}
