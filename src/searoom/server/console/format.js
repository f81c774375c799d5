// Numbers, times and values, in words.

const RELATIVE = new Intl.RelativeTimeFormat("en", { style: "narrow" });
const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const NUMBER = new Intl.NumberFormat("en", {
  maximumSignificantDigits: 3,
  roundingPriority: "morePrecision",
  maximumFractionDigits: 0,
});
const UNITS = Object.entries({ year: 31_536_000, day: 86_400, hour: 3600, minute: 60 });
const MINUTE = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
});

export const minute = (at) => MINUTE.format(at * 1000);
export const date = (at) => DATE.format(at * 1000);
export const number = (value) => (value == null ? "–" : NUMBER.format(value));
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const tokens = (usage) => usage.input_tokens + usage.output_tokens;
export const label = (name) =>
  name
    .replaceAll("_", " ")
    .trim()
    .replace(/^./, (first) => first.toUpperCase());
export const shorten = (text, length) => (text.length > length ? `${text.slice(0, length)}…` : text);
export const asText = (value, indent) =>
  typeof value === "string" ? value : JSON.stringify(value, null, indent);

export function relative(at) {
  const ahead = at - Date.now() / 1000;
  const [unit, size] = UNITS.find(([, each]) => Math.abs(ahead) >= each) ?? [];
  if (!unit) return ahead > 2 ? "within a minute" : "just now";
  return RELATIVE.format(Math.round(ahead / size), unit);
}

export function money(dollars) {
  if (dollars == null) return "–";
  if (dollars > 0 && dollars < 0.0001) return "<$0.0001";
  return `$${dollars.toFixed(dollars > 0 && dollars < 1 ? 4 : 2)}`;
}

export function duration(seconds) {
  if (seconds < 0.001) return "<1 ms";
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 120) return `${seconds.toFixed(1)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/** Spell out the characters that would hide or reorder what a person is asked to approve. */
export function visible(text) {
  const hidden = /[^\P{Cc}\n\r\t]|[^\P{Cf}\u200c\u200d]/gu;
  return text.replace(hidden, (each) => `\\u{${each.codePointAt(0).toString(16)}}`);
}

export function signature(args) {
  const pairs = Object.entries(args ?? {}).map(([name, value]) => `${name}=${JSON.stringify(value)}`);
  return visible(shorten(pairs.join(", "), 200));
}
