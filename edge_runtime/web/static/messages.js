// Telling a person what happened, and asking before something is replaced.

import { button, byId, element, fill, item } from "./dom.js";

const SHOWN_MS = 15000;
let timer = null;

// There is one message at a time, always in sight. `action` is a button's text and what it does.
export function say(tone, text, action) {
  sayUntilNext(tone, text, action);
  timer = setTimeout(() => fill("message"), SHOWN_MS);
}

export function sayUntilNext(tone, text, action) {
  const close = Object.assign(button("quiet", () => fill("message"), "✕"), { ariaLabel: "Close" });
  fill("message", element("span", tone, text), action && item(text, button("", action.run, action.name)), close);
  clearTimeout(timer);
}

export function agreed(lines, yes) {
  const dialog = byId("question");
  fill("message");
  fill("question-text", ...lines.map((line) => element("p", "", line)));
  fill("agree", yes);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      const isAgreed = dialog.returnValue === "yes";
      if (isAgreed) sayUntilNext("", "Working…");
      resolve(isAgreed);
    };
  });
}
