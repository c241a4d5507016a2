// Building elements. Strings always become text nodes, never markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

export const note = (...children) => element("p", "note", ...children);
export const badge = (text, tone = "") => element("span", `badge ${tone}`, text);
export const strong = (...children) => element("strong", "", ...children);
export const button = (className, onclick, ...children) => Object.assign(element("button", className, ...children), { onclick });
export const link = (href, ...children) => Object.assign(element("a", "", ...children), { href });

// The gateway's messages put commands and settings between backticks.
export const withCode = (text) => text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? element("code", "", part) : part));

// A row with buttons. When another takes its place, that ignores the pointer for a moment.
export function item(key, ...children) {
  const node = element("div", "item", ...children);
  node.dataset.key = key;
  return node;
}

// Changes only what differs, so that focus, typed text and a press that has begun all survive.
export function fill(id, ...children) {
  const wanted = element("div", "", ...children);
  wanted.normalize();
  patchChildren(byId(id), wanted);
}

function patchChildren(node, wanted) {
  const fresh = [...wanted.childNodes];
  while (node.childNodes.length > fresh.length) node.lastChild.remove();
  fresh.forEach((child, at) => (node.childNodes[at] ? patch(node.childNodes[at], child) : node.append(child)));
}

function patch(node, wanted) {
  const isAlike = node.nodeName === wanted.nodeName && node.dataset?.key === wanted.dataset?.key;
  if (!isAlike) return node.replaceWith(wanted);
  if (node.nodeType === Node.TEXT_NODE) return node.data === wanted.data || (node.data = wanted.data);
  for (const name of new Set([...node.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue;
    if (name === "style") node.style.cssText = wanted.style.cssText; // the policy forbids the attribute
    else if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  Object.assign(node, { onclick: wanted.onclick, onsubmit: wanted.onsubmit });
  patchChildren(node, wanted);
}

export function setBadge(id, text, tone = "") {
  Object.assign(byId(id), { textContent: text, className: `badge ${tone}`, hidden: !text });
}

// The first six can be told apart with the common kinds of colour blindness.
const COLOURS = ["#3b82d6", "#e69f00", "#009e73", "#cc79a7", "#7bc8f0", "#8a5a2b"];
const WATCH_COLOURS = { learning: "#7bc8f0", normal: "#009e73", alarm: "#d6452f" };

export function colourOf(name, { task, classes }) {
  const index = classes.indexOf(name);
  if (index < 0) return "#98a0ae";
  return task === "watch" ? WATCH_COLOURS[name] : (COLOURS[index] ?? `hsl(${(index * 137.5) % 360} 55% 55%)`);
}

export function styled(node, style) {
  Object.assign(node.style, style);
  return node;
}

export const dot = (background) => styled(element("span", "dot"), { background });

export function bar(name, share, text, className = "") {
  const track = element("div", "track", styled(element("div", "fill"), { width: `${100 * share}%` }));
  return element("div", `bar ${className}`, element("span", "", name), track, element("span", "", text));
}

// A 90% range with its estimate, and the reading if there is one to hold against it.
export function rangeBar({ low, value, high }, reading) {
  const marks = typeof reading === "number" ? [low, high, reading] : [low, high];
  const [least, width] = [Math.min(...marks), Math.max(...marks) - Math.min(...marks) || 1];
  const place = (number) => 10 + (80 * (number - least)) / width;
  const mark = (className, number) => styled(element("span", className), { left: `${place(number)}%` });
  const range = styled(mark("expected", low), { width: `${place(high) - place(low)}%` });
  return element("div", "range-bar", range, mark("estimate", value), marks.length > 2 && mark("reading", reading));
}
