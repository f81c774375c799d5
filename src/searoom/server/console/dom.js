// Every element is made here, and a string only ever becomes a text node. Nothing parses markup.

/** h("a.class.other", {href, onclick}, ...children). Empty and false children are left out. */
export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  return build(document.createElement(tag), classes, children);
}

export function svg(name, ...children) {
  const [tag, ...classes] = name.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, children);
}

function build(element, classes, children) {
  element.classList.add(...classes.filter(Boolean));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(key, value === true ? "" : value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

/** Show one child for each item. An unchanged item keeps its node, and so its focus and what was typed. */
export function sync(parent, items, render) {
  const old = new Map([...parent.children].map((node) => [node.shows, node]));
  const nodes = items.map((item) => {
    const shows = JSON.stringify(item);
    const node = old.get(shows) ?? Object.assign(render(item), { shows });
    old.delete(shows);
    return node;
  });
  const kept = new Set(nodes);
  for (const node of [...parent.children]) if (!kept.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
  return parent;
}

/** An address in the console: to(["runs", id], {status}). */
export function to(parts, query = {}) {
  return `#/${parts.map(encodeURIComponent).join("/")}${search(query)}`;
}

export function search(query) {
  const text = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  return text && `?${text}`;
}
