// What is asked for, and when. A hidden tab asks for nothing.

import { ask, hasToken, setToken } from "./api.js";
import { byId, fill, note, setBadge } from "./dom.js";
import { offerLabels, showUncertain } from "./labelling.js";
import { showInfluence, showProblems, showStatus, showVersions } from "./panels.js";
import { showTimeline } from "./timeline.js";

const STATUS_MS = 2000;
const main = document.querySelector("main");
const model = new URLSearchParams(location.search).get("model");
let status = null;
let timer = null;

// Each is drawn in the element of its name. `every` is in milliseconds.
const panels = {
  timeline: { every: 5000, show: (answer) => showTimeline(answer, status.task === "estimate" ? ["estimated"] : status.classes) },
  influence: { every: 30000, show: (answer) => showInfluence(answer, status) },
  uncertain: { every: 30000, show: (answer) => showUncertain(answer, status) },
  versions: { every: 30000, show: (answer) => showVersions(answer, status.model_version) },
};

async function load(name) {
  const panel = panels[name];
  const span = byId("span").value;
  panel.due = Infinity;
  try {
    const answer = await ask(name, { model: status.model, span });
    if (span === byId("span").value) panel.show(answer);
  } catch (error) {
    if (error.status) fill(name, note(error.message));
  }
  panel.due = performance.now() + panel.every;
}

function loadWhatIsDue(before) {
  if (before?.model_version !== status.model_version) {
    for (const name of before?.model_version ? ["versions"] : Object.keys(panels)) {
      if (panels[name].due !== Infinity) panels[name].due = 0;
    }
  }
  for (const [name, { due }] of Object.entries(panels)) {
    // Moments on offer stay put: one must not change just as its button is pressed.
    const held = name === "uncertain" && document.querySelector(".moment");
    if (due <= performance.now() && !held) load(name);
  }
}

function setUp() {
  document.title = `${status.model} · edge-runtime`;
  fill("title", status.models.length > 1 ? "Model" : status.model);
  byId("model").replaceChildren(...status.models.map((name) => new Option(name, name, false, name === status.model)));
  byId("model").hidden = status.models.length === 1;
  byId("sign-in").hidden = true;
  byId("sign-out").hidden = !hasToken();
  byId("uncertain").replaceChildren();
  const watches = status.task === "watch";
  document.body.dataset.task = status.task;
  offerLabels(status, watches ? ["normal"] : status.classes);
  for (const id of ["quality", "influence", "uncertain", "learning"]) byId(id).closest("section").hidden = watches;
  byId("uncertain").closest("section").hidden = status.task !== "classify";
  main.hidden = false;
}

function askForToken() {
  fill("sign-in-outcome", hasToken() && "That is not the token.");
  setToken(null);
  showProblems([]);
  status = null;
  main.hidden = true;
  byId("sign-in").hidden = false;
}

async function refresh() {
  if (document.hidden || (!byId("sign-in").hidden && !hasToken())) return;
  try {
    const before = status;
    status = await ask("status", model === null ? {} : { model });
    const shape = (each) => JSON.stringify([each?.model, each?.models, each?.classes]);
    const isNew = shape(before) !== shape(status);
    if (isNew) setUp();
    main.classList.remove("stale");
    showStatus(status);
    loadWhatIsDue(isNew ? null : before);
  } catch (error) {
    if (error.status === 401) return askForToken();
    if (error.status === 404 && model !== null) return location.replace(".");
    main.classList.add("stale");
    setBadge("connection", "No answer", "bad");
    showProblems([error.status ? error.message : "The gateway does not answer. What is shown may be out of date."]);
  }
  clearTimeout(timer);
  timer = setTimeout(refresh, STATUS_MS);
}

byId("model").onchange = (event) => (location.search = new URLSearchParams({ model: event.target.value }));
byId("span").onchange = () => ["timeline", "influence", "uncertain"].forEach(load);
byId("other-moments").onclick = () => load("uncertain");
byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  setToken(byId("token").value.trim());
  event.target.reset();
  refresh();
};
byId("sign-out").onclick = () => {
  setToken(null);
  location.reload();
};
document.addEventListener("visibilitychange", refresh);
refresh();
