// All of a gateway's places at a glance, with those that need a look first.

import { badge, byId, element, fill, link, note, strong } from "./dom.js";
import { known, linkTo } from "./known.js";
import { stateOf } from "./now.js";
import { count, listed, percent } from "./words.js";

const urgency = ({ task, state, broken }) => (task === "watch" && state === "alarm" ? 3 : state === "unknown" ? 2 : broken ? 1 : 0);

export function showOverview() {
  const { places, models } = known.places;
  const all = places.map((place) => ({ ...models[place.model], ...place })).sort((a, b) => urgency(b) - urgency(a));
  const wanted = byId("place-filter").value.trim().toLowerCase();
  const shown = all.filter(({ title }) => title.toLowerCase().includes(wanted));
  const troubled = all.filter(urgency).length;
  fill("place-count", `${count(all.length, "place")} `, troubled ? badge(`${troubled} to look at`, "warn") : badge("Nothing is broken", "good"));
  fill("places", ...(shown.length ? shown.map(tile) : [note(all.length ? "No place has such a name." : "This gateway only learns, for others.")]));
}

function nextStep({ task, broken, sensors, state, can_answer: canAnswer, warm_up: warmUp }) {
  if (broken === sensors) return "Open it to see why it has no readings.";
  if (task === "watch") return warmUp < 1 && `It is learning what is normal: ${percent(warmUp)} done.`;
  return !canAnswer && `Open it to teach it${state === null ? "" : " more"}.`;
}

function tile(place) {
  const { title, broken, sensors, suspects, differs } = place;
  const node = link(
    linkTo(title),
    strong(title),
    element("p", "answer", ...stateOf(place)),
    element("p", broken ? "note bad" : "note", `${sensors - broken} of ${count(sensors, "sensor")} working`),
    suspects.length && element("p", "note warn", `Suspect: ${listed(suspects)}`),
    element("p", "note next", nextStep(place)),
    differs && note("Differs from the other places"),
  );
  node.className = `tile urgency-${urgency(place)}`;
  node.dataset.key = title;
  return node;
}

byId("place-filter").oninput = showOverview;
