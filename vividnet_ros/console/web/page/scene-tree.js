// Searches a scene's tree of objects, and gives an object's name and colour.

/** Returns the items and all their parts, depth first. */
export const walk = (items) => items.flatMap((item) => [item, ...walk(item.parts)]);
export const leaves = (items) => walk(items).filter((item) => !item.parts.length);
export const find = (scene, track) => scene && walk(scene.observation.objects).find((item) => item.track === track);
/** Returns the top-level object that is or contains the track. */
export const rootOf = (scene, track) => scene?.observation.objects.find((root) => walk([root]).some((item) => item.track === track));
const LETTERS = "bcdfghjkmnpqrstvwxyz", CHARACTERS = `${LETTERS}23456789`;
/** Returns whether a track's number is long, so that it has a handle. */
export const isLong = (track) => track >= 2 ** 32;
/** Returns a track as people write it: a short number as #7, and a long one as its handle. See scene/handles.py. */
export function handleOf(track) {
  if (!isLong(track)) return `#${track}`;
  let rest = track % (LETTERS.length * CHARACTERS.length ** 4), spelt = "";
  for (; spelt.length < 4; rest = Math.floor(rest / CHARACTERS.length)) spelt = CHARACTERS[rest % CHARACTERS.length] + spelt;
  return `#${LETTERS[rest]}${spelt}`;
}
/** Returns what people call an item. That is a solid primitive's shape, since its symbol is its footprint's. */
export const nameOf = (item) => (item.solid && !item.parts.length ? item.solid.shape : item.symbol);
export const title = (item) => `${item.label || nameOf(item)} ${handleOf(item.track)}`;
export const colour = ({ attributes: { red = 0.5, green = 0.5, blue = 0.5 } }, light = 1) =>
  `rgb(${255 * light * red} ${255 * light * green} ${255 * light * blue})`;
/** Returns whether a primitive was placed without being seen. */
export const isGuessed = (leaf) => ["coasted", "filled"].includes(leaf.sighting);

// Marks' symbol ids start at `FIRST_MARK_ID` in scene/model.py.
const isMark = (leaf) => leaf.symbol_id >= 2 ** 30;
/** Returns flat primitives in drawing order: by layer, with marks after what they are printed on. */
export const byLayer = (flat) => [...flat].sort((a, b) => a.layer - b.layer || isMark(a) - isMark(b));
