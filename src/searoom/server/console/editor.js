// A form for a call's arguments, from the tool's schema.
import { parse } from "./api.js";
import { fill, h } from "./dom.js";
import { changes } from "./values.js";
import { field, select } from "./widgets.js";

/** Returns the fields, and `edits()`, which holds only what the person changed. */
export function editor(args, schema) {
  const properties = schema?.properties ?? {};
  const inputs = Object.keys({ ...args, ...properties }).map((name) => {
    const property = properties[name] ?? {};
    return input(name, args[name], schema?.$defs?.[property.$ref?.split("/").pop()] ?? property);
  });
  const edits = () =>
    Object.fromEntries(inputs.filter((each) => each.changed()).map((each) => [each.name, each.read()]));
  const difference = h("div");
  const oninput = () => {
    try {
      fill(difference, changes(args, { ...args, ...edits() }));
    } catch (error) {
      fill(difference, h("p.muted", error.message));
    }
  };
  return {
    edits,
    node: h(
      "div.stack.editor",
      { oninput },
      inputs.map((each) => field(each.name, each.control)),
      difference,
    ),
  };
}

function input(name, given, property) {
  const choices = property.enum ?? (property.type === "boolean" ? [true, false] : null);
  const types = (property.anyOf ?? [property]).map((each) => each.type);
  const isText = !choices && (given == null ? types.includes("string") : typeof given === "string");
  const shown = isText ? (given ?? "") : (JSON.stringify(given, null, 2) ?? "");
  let control;
  if (choices) {
    const all = new Set([shown, ...choices.map((each) => JSON.stringify(each))]);
    control = select(
      {},
      [...all].map((each) => [each, each]),
      shown,
    );
  } else {
    const lines = shown.split("\n").length;
    const short = !isText && lines === 1;
    control = h(short ? "input.mono" : "textarea.mono", {
      rows: !short && Math.min(lines, 14),
      spellcheck: "false",
    });
    control.value = shown;
  }
  const first = control.value; // Not `shown`: a text area turns CRLF into LF.
  const read = () => {
    if (isText) return shown.includes("\r\n") ? control.value.replaceAll("\n", "\r\n") : control.value;
    try {
      return parse(control.value);
    } catch {
      const numeric = types.includes("number") || types.includes("integer");
      throw new Error(`${name}: give ${numeric ? "a number, such as 1200" : "valid JSON"}.`);
    }
  };
  return { name, control, read, changed: () => control.value !== first };
}
