// Searches a scene's tree of objects, and gives an object's name and colour.

/** Returns the items and all their parts, depth first. */
export const walk = (items) => items.flatMap((item) => [item, ...walk(item.parts)]);
export const leaves = (items) => walk(items).filter((item) => !item.parts.length);
export const find = (scene, track) => scene && walk(scene.observation.objects).find((item) => item.track === track);
/** Returns the top-level object that is or contains the track. */
export const rootOf = (scene, track) => scene?.observation.objects.find((root) => walk([root]).some((item) => item.track === track));
/** Abbreviates a track number. It can have sixteen digits, but the last three tell apart the tracks in view. */
export const shortTrack = (track) => (track < 1e5 ? `#${track}` : `…${String(track).slice(-3)}`);
/** Returns what people call an item. That is a solid primitive's shape, since its symbol is its footprint's. */
export const nameOf = (item) => (item.solid && !item.parts.length ? item.solid.shape : item.symbol);
export const title = (item) => `${item.label || nameOf(item)} ${shortTrack(item.track)}`;
export const colour = ({ attributes: { red = 0.5, green = 0.5, blue = 0.5 } }, light = 1) =>
  `rgb(${255 * light * red} ${255 * light * green} ${255 * light * blue})`;
/** Returns whether a primitive was placed without being seen. */
export const isGuessed = (leaf) => ["coasted", "filled"].includes(leaf.sighting);

// Marks' symbol ids start at `FIRST_MARK_ID` in scene/model.py.
const isMark = (leaf) => leaf.symbol_id >= 2 ** 30;
/** Returns flat primitives in drawing order: by layer, with marks after what they are printed on. */
export const byLayer = (flat) => [...flat].sort((a, b) => a.layer - b.layer || isMark(a) - isMark(b));
