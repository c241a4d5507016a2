// What the parts of the page share: the gateway's latest answers, and the address bar.

// By the name of each answer's address. Only `status` is sure to be there when a part is drawn.
export const known = {};

// "labels" when this page has changed some, and "view" when the timeline needs other data.
export const changes = new EventTarget();
export const announce = (name) => changes.dispatchEvent(new Event(name));

export const address = () => new URLSearchParams(location.search);
export const linkTo = (model) => `?${new URLSearchParams({ model })}`;

// So that a reload or a bookmark shows the same. A list repeats its name, and an empty one drops it.
export function remember(values) {
  const query = address();
  for (const [name, value] of Object.entries(values)) {
    query.delete(name);
    for (const each of [value].flat()) query.append(name, each);
  }
  history.replaceState(null, "", `?${query}`);
}

// The stretches of recent labels that the other labels contradict.
export const doubts = () => known.labels?.labels.flatMap((run) => run.contradicted) ?? [];

// The named things in the order of what matters most to the answer.
export function byInfluence(things) {
  const places = new Map(known.influence?.sensors.map(({ name }, at) => [name, at]));
  const place = ({ name }) => places.get(name) ?? places.size;
  return [...things].sort((a, b) => place(a) - place(b));
}
