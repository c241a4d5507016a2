// What is asked for, and when. A hidden tab asks for nothing.

import { ask, hasToken, setToken, signOut } from "./api.js";
import { noteAnswer, noteAsked, noteFailure, noteRefusal } from "./connection.js";
import { byId, fill, link, note } from "./dom.js";
import { address, changes, known } from "./known.js";
import { showLabels, showUncertain } from "./label_list.js";
import { showLearning, showVersions } from "./learning.js";
import { showNow } from "./now.js";
import { showOverview } from "./overview.js";
import { showSensors } from "./sensors.js";
import { showRangeChoices, showTimeline, timelineQuery } from "./timeline.js";

const STATUS_MS = 2000;
const STATUS_PATIENCE_MS = 10000;
const REST = 20; // times what an answer took, so that a slow gateway is asked less often
let model = address().get("model");
let group = null; // a model with places, or their first levels, that the overview is limited to
let timer = null;
let edits = 0; // made on this page
let asked = 0;

const learns = () => known.status.task !== "watch";
const version = () => known.status.model_version;
const labelState = () => [known.status.labels_stored, known.status.label_changes];

// Each is asked for every `slow` seconds; after `soon` if its `news` have changed; and at once
// when its query changes, or this page changes a label. Its errors appear in the element `box`.
const panels = {
  influence: { box: "influence", wanted: learns, soon: 10, slow: 120, news: version, show: [showSensors] },
  timeline: { box: "shown", soon: 4, slow: 30, news: timelineNews, query: timelineQuery, show: [showTimeline] },
  labels: { box: "labels", wanted: learns, soon: 4, slow: 60, news: labelState, show: [showLabels, showNow, showTimeline] },
  uncertain: { box: "uncertain", wanted: learns, soon: 4, slow: 30, news: () => [version(), labelState()], show: [showUncertain, showTimeline] },
  versions: { box: "versions", wanted: learns, soon: 4, slow: 120, news: version, show: [showVersions] },
  hints: { wanted: () => known.status.sensors.some((sensor) => sensor.overheard), soon: 4, slow: 15, news: () => known.status.sensors.map((sensor) => sensor.overheard), show: [showSensors] },
};

// A timeline that follows the present is drawn anew once it has moved by a pixel or two.
function timelineNews() {
  const { start = 0, end = 1 } = known.timeline ?? {};
  return [labelState(), "span" in timelineQuery() && Math.floor(known.status.time / 2 ** Math.floor(Math.log2((end - start) / 500)))];
}

async function load(name, panel, query) {
  Object.assign(panel, { isLoading: true, hasFailed: false });
  const began = performance.now();
  try {
    known[name] = await ask(name, { model, ...query });
  } catch (error) {
    panel.hasFailed = true;
    if (error.status && panel.box) fill(panel.box, note(error.message));
  }
  Object.assign(panel, { isLoading: false, loadedAt: performance.now(), took: performance.now() - began });
  if (known.status && !panel.hasFailed) for (const show of panel.show) show();
  loadWhatIsDue();
}

function loadWhatIsDue() {
  if (document.hidden || !known.status) return;
  for (const [name, panel] of Object.entries(panels)) {
    if (panel.isLoading || panel.wanted?.() === false) continue;
    const query = panel.query?.() ?? {};
    const [question, news] = [JSON.stringify([query, edits]), JSON.stringify(panel.news())];
    const wait = news === panel.lastNews && !panel.hasFailed ? panel.slow : Math.min(panel.slow, Math.max(panel.soon, (REST * panel.took) / 1000));
    if (question === panel.lastQuestion && performance.now() - panel.loadedAt < 1000 * wait) continue;
    Object.assign(panel, { lastQuestion: question, lastNews: news });
    load(name, panel, query);
  }
}

function showView(id, title) {
  for (const each of ["overview", "place", "sign-in"]) byId(each).hidden = each !== id;
  byId("sign-out").hidden = !hasToken();
  byId("all-places").hidden = !(id === "place" ? known.status.places > 1 : id === "overview" && group);
  fill("title", title ?? "edge-runtime");
  document.title = title ? `${title} · edge-runtime` : "edge-runtime";
}

function showPlace(status) {
  known.status = status;
  for (const part of document.querySelectorAll("[data-for]")) part.hidden = !part.dataset.for.includes(status.task);
  showView("place", status.model);
  for (const show of [showNow, showSensors, showLearning, showRangeChoices, loadWhatIsDue]) show();
}

function showAnswer(answer) {
  noteAnswer(answer);
  if (model !== null) return showPlace(answer);
  known.places = answer;
  showView("overview", group ?? "All places");
  showOverview();
}

function showRefusal(error) {
  if (error.status === 401) {
    if (byId("about").hasChildNodes()) return signOut();
    fill("sign-in-outcome", hasToken() && "That is not the token.");
    setToken(null);
    noteRefusal();
    return showView("sign-in");
  }
  delete known.status;
  showView(null);
  if (error.status !== 404 || model === null) return noteRefusal(error.message);
  [group, model] = [model, null];
  refresh();
}

// No place has just that title. Perhaps some are below it, or it is back after a reload.
function showGroup(answer) {
  const places = answer.places.filter(({ title }) => `${title}/`.startsWith(`${group}/`));
  if (places.some(({ title }) => title === group)) [group, model] = [null, group];
  else if (places.length) showAnswer({ ...answer, places });
  else {
    showView(null);
    noteRefusal(`This gateway has no model or place named “${group}”. It may have been renamed or removed. `, link(".", "See what it has."));
  }
}

async function refresh() {
  clearTimeout(timer);
  if (document.hidden || (!byId("sign-in").hidden && !hasToken())) return;
  const own = ++asked;
  noteAsked();
  const [outcome] = await Promise.allSettled([ask(model === null ? "places" : "status", model === null ? {} : { model }, null, STATUS_PATIENCE_MS)]);
  if (own !== asked) return;
  timer = setTimeout(refresh, STATUS_MS);
  if (outcome.reason) return outcome.reason.status ? showRefusal(outcome.reason) : noteFailure();
  if (group !== null) return showGroup(outcome.value);
  if (model !== null || outcome.value.places.length !== 1) return showAnswer(outcome.value);
  model = outcome.value.places[0].title;
  refresh();
}

changes.addEventListener("view", loadWhatIsDue);
changes.addEventListener("labels", () => {
  edits += 1;
  refresh();
});
byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  setToken(byId("token").value.trim());
  event.target.reset();
  refresh();
};
byId("sign-out").onclick = signOut;
document.addEventListener("visibilitychange", refresh);
refresh();
