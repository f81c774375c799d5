// Arguments, results and diffs.
import { fill, h } from "./dom.js";
import { asText, number, visible } from "./format.js";
import { button, pairs } from "./widgets.js";

const SHOWN = 20_000;

export const some = (object) => Object.keys(object ?? {}).length > 0;

/** Any value, as text. The rest of a very long one comes on request. */
export function value(content) {
  const text = visible(asText(content ?? null, 2));
  const whole = () => fill(block, text);
  const more = text.length > SHOWN && button(`Show all ${number(text.length)} characters`, whole, "link");
  const block = h("pre.value", text.slice(0, SHOWN) || '""', more);
  return block;
}

/** An answer, still as text. The lines of a table keep their columns. */
export function prose(text) {
  const parts = text.split(/((?:^\|.*\|(?:\n|$)){2,})/m);
  return parts.map((part, index) => (index % 2 ? h("code.columns-kept", part) : part));
}

export function values(object) {
  return (
    some(object) &&
    pairs(Object.entries(object).map(([name, each]) => [h("code", visible(name)), value(each)]))
  );
}

/** Lines that begin with + or - in colour. */
export function diff(lines) {
  const kind = (line) =>
    /^(@@|\+\+\+ |--- )/.test(line) ? "hunk" : ({ "+": "added", "-": "removed" }[line[0]] ?? "");
  return h(
    "pre.diff",
    lines.map((line) => h(`span.${kind(line)}`, `${visible(line)}\n`)),
  );
}

/** A tool's own account of what a call would change. A list with dashes is no diff. */
export function preview(text) {
  return /^(@@ |\+)/m.test(text) ? diff(text.trimEnd().split("\n")) : value(text);
}

/** The arguments that differ, as a diff. */
export function changes(before, after) {
  const linesOf = (args, name) =>
    Object.hasOwn(args, name) ? `${name}: ${asText(args[name], 2)}`.split("\n") : [];
  const lines = Object.keys({ ...before, ...after }).flatMap((name) => {
    const [old, fresh] = [linesOf(before, name), linesOf(after, name)];
    let [start, end] = [0, 0];
    const shortest = Math.min(old.length, fresh.length);
    while (start < shortest && old[start] === fresh[start]) start++;
    while (start + end < shortest && old.at(-1 - end) === fresh.at(-1 - end)) end++;
    const marked = (sign, all) => all.slice(start, all.length - end).map((line) => `${sign} ${line}`);
    const changed = [...marked("-", old), ...marked("+", fresh)];
    return changed.length && start ? [`@@ ${name}, line ${start + 1}`, ...changed] : changed;
  });
  return lines.length > 0 && diff(lines);
}
