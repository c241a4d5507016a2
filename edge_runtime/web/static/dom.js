// Building elements. Strings always become text nodes, never markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

export const note = (...children) => element("p", "note", ...children);

// Leaves unchanged content alone, so that a text selection survives and nothing is read out twice.
export function fill(id, ...children) {
  const target = byId(id);
  const fresh = target.cloneNode(false);
  fresh.append(...children.filter(Boolean));
  if (!fresh.isEqualNode(target)) target.replaceChildren(...fresh.childNodes);
}

export function setBadge(id, text, tone = "") {
  Object.assign(byId(id), { textContent: text, className: `badge ${tone}`, hidden: false });
}

// The first six can be told apart with the common kinds of colour blindness.
const COLOURS = ["#3b82d6", "#e69f00", "#009e73", "#cc79a7", "#7bc8f0", "#8a5a2b"];

const WATCH_COLOURS = ["#7bc8f0", "#009e73", "#d6452f"]; // learning, normal, alarm

export function classColour(index) {
  if (index < 0) return "#98a0ae";
  return (document.body.dataset.task === "watch" ? WATCH_COLOURS : COLOURS)[index] ?? `hsl(${(index * 137.5) % 360} 55% 55%)`;
}

export function dot(colour) {
  const node = element("span", "dot");
  node.style.background = colour;
  return node;
}

export function bar(name, share, text, className = "") {
  const filled = element("div", "fill");
  filled.style.width = `${100 * share}%`;
  const track = element("div", "track", filled);
  return element("div", `bar ${className}`, element("span", "", name), track, element("span", "", text));
}
