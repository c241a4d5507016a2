// The three ways to give a label. Each says what the gateway really did with it.

import { ask } from "./api.js";
import { byId, classColour, dot, element, fill, note } from "./dom.js";
import { chosenRange } from "./timeline.js";
import { count, moment, percent, reading } from "./words.js";

export function offerLabels({ model, classes, task, unit }, offered) {
  const isNumber = task === "estimate";
  for (const [id, isShown] of [["number-now", isNumber], ["range-number", isNumber], ["range-class", !isNumber]]) {
    Object.assign(byId(id), { hidden: !isShown, disabled: !isShown });
  }
  fill("number-unit", unit ? `The value, in ${unit}` : "The value");
  byId("number-now").onsubmit = (event) => {
    event.preventDefault();
    send(model, { label: byId("number").value }, byId("now-outcome"));
  };
  const now = classButtons(classes, (label) => send(model, { label }, byId("now-outcome"))).filter((_, at) => offered.includes(classes[at]));
  byId("label-now").replaceChildren(...now);
  byId("range-class").replaceChildren(new Option("Choose…", ""), ...offered.map((name) => new Option(name, name)));
  byId("range").onsubmit = (event) => {
    event.preventDefault();
    const [from, to] = chosenRange();
    send(model, { from, to, label: byId(isNumber ? "range-number" : "range-class").value }, byId("range-outcome"));
  };
}

export function showUncertain({ frames }, { model, classes }) {
  if (!frames.length) return fill("uncertain", note("There is no unlabelled moment to ask about in the timeline."));
  const rows = frames.map((frame) => {
    const outcome = element("p", "outcome");
    outcome.role = "status";
    const guess = ` · it guesses ${frame.label}, ${percent(frame.confidence)} sure`;
    return element(
      "div",
      "moment",
      element("p", "", element("strong", "", moment(frame.time)), guess),
      note(frame.readings.map(({ name, value }) => `${name} ${reading(value)}`).join(" · ")),
      element("div", "buttons", ...classButtons(classes, (label) => send(model, { id: frame.id, label }, outcome))),
      outcome,
    );
  });
  byId("uncertain").replaceChildren(note("If you know what was true at these moments, it learns most from them."), ...rows);
}

function classButtons(classes, onChoice) {
  return classes.map((name, index) =>
    Object.assign(element("button", "", dot(classColour(index)), name), { onclick: () => onChoice(name) }),
  );
}

async function send(model, label, outcome) {
  const say = (tone, text) => Object.assign(outcome, { className: `outcome ${tone}`, textContent: text });
  say("", "Saving…");
  try {
    const { stored, changed } = await ask("label", { model }, label);
    if (!stored) say("warn", "Not saved yet: the disk is slow or full. The gateway keeps trying.");
    else if (changed) say("good", `Saved: ${count(changed, "moment")} labelled ${label.label}.`);
    else say("", `That was already labelled ${label.label}.`);
  } catch (error) {
    say("bad", error.status ? `Not saved: ${error.message}` : "The gateway did not answer, so this may not be saved.");
  }
}
