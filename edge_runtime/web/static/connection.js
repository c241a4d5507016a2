// Whether what is shown is current. The warning sits in the header, which never scrolls away.

import { ask } from "./api.js";
import { button, byId, element, fill, setBadge, withCode } from "./dom.js";
import { duration, moment, sentence } from "./words.js";

const SILENT_AFTER_MS = 3000;
let heardAt = null;
let waitingSince = null;
let hasFailed = false;
let hasBroker = true;
let clockOffset = 0;

// The time by the gateway's clock, which may differ from this device's.
export const gatewayTime = () => clockOffset + performance.now() / 1000;

export const isAnswering = () => !hasFailed && (waitingSince === null || performance.now() - waitingSince < SILENT_AFTER_MS);

export function noteAsked() {
  waitingSince ??= performance.now();
}

export function noteAnswer({ connected, problems, gateway, software, clock, lost_labels: lostLabels }) {
  if (clock) clockOffset = clock - performance.now() / 1000;
  [heardAt, waitingSince, hasFailed, hasBroker] = [Date.now() / 1000, null, false, connected];
  showProblems(problems, lostLabels);
  fill("about", `Gateway ${gateway} · edge-runtime ${software}`);
  show();
}

export function noteFailure() {
  hasFailed = true;
  show();
}

// The gateway answered, and has nothing to show.
export function noteRefusal(...children) {
  [waitingSince, hasFailed] = [null, false];
  setBadge("connection", "");
  fill("cut-off");
  fill("problems", children.length && element("p", "problem", ...children));
}

function showProblems(problems, lostLabels) {
  const dismiss = () => ask("dismiss", {}, {}).catch(noteFailure); // it leaves with the next status
  const boxes = problems.map((problem) => element("p", "problem", ...withCode(problem.includes(": ") ? problem : sentence(problem))));
  fill("problems", ...boxes, lostLabels && button("quiet", dismiss, "Dismiss the notice about lost labels"));
}

function show() {
  document.body.classList.toggle("stale", !isAnswering());
  if (isAnswering()) {
    setBadge("connection", ...(hasBroker ? ["Connected", "good"] : ["No broker", "bad"]));
    return fill("cut-off", !hasBroker && "The gateway cannot hear the broker, so no readings arrive and no answers go out.");
  }
  const age = heardAt && ` What is shown is from ${moment(heardAt)}, ${duration(Date.now() / 1000 - heardAt)} ago.`;
  setBadge("connection", "No answer", "bad");
  fill("cut-off", "The gateway does not answer.", age);
}

setInterval(() => document.hidden || isAnswering() || show(), 500);
