// The query view's examples, and its summary of the syntax. docs/queries.md has the whole language.

/** Chooses a number for the scene's unit. */
const inUnit = (unit, pixels, metres) => (unit === "m" ? metres : pixels);

/** Example queries by their buttons' labels. Each is a function of the unit of length, and works on any scene. */
export const EXAMPLES = {
  "What is in view?": () => "REPLAY * MAP symbol AS thing, x AS across, y AS down, speed AS moving",
  "How many of each?": () => "REPLAY * MAP count() AS many GROUP BY symbol",
  "What moved fastest?": () => "REPLAY * FROM perceived WHERE age < 10s\nMAP max(speed) AS fastest GROUP BY track, symbol ORDER BY fastest DESC",
  "The last two seconds": () => "REPLAY FROM perceived WHERE age < 2s",
  "What happens next?": () => "PREDICT FOR 2s STEP 0.1s RENDER",
  "With gravity": (unit) => `PREDICT FOR 1s GRAVITY (0, ${inUnit(unit, 300, -0.3)}) RENDER`,
  "Would it fit?": (unit) =>
    `REPLAY FROM (FABRICATE ADD square(width=${inUnit(unit, 100, 0.1)}, stroke=${inUnit(unit, 5, 0.005)}) AS box, ADD circle(width=${inUnit(unit, 60, 0.06)}) AS ball)\nMAP distance(box, ball) AS room`,
  "Time-lines": () => "TIMELINES",
};

/** Sections of the summary: a heading, and then pairs of a query or a piece of one and what it means. */
export const SYNTAX = [
  ["Remember",
    ["REPLAY circle, square", "The objects with these names in the latest scene. * is every object."],
    ["REPLAY * FROM perceived WHERE age < 5s and speed > 0", "From all of memory, those that pass a test."],
    ["REPLAY * MAP width * height AS room ORDER BY room DESC LIMIT 3", "Your own columns, sorted."],
    ["REPLAY * MAP count() AS many GROUP BY symbol", "One row for each group. There are also sum, avg, min and max."],
    ["REPLAY LAST circle", "Where it was last seen."],
    ["REPLAY LAST circle MAP clock AS seen PHOTOS", "When that was, with its first and last photo."],
    ["CHANGES SINCE 5min", "What has moved, come or gone. Also SINCE '09:00'."],
    ["REPLAY * FROM perceived WHERE age < 2h MAP count(DISTINCT track) AS things", "How many different things were seen."],
    ["REPLAY * MAP nearly AS should_be, faults AS wrong", "What would be a taught object but for some faults."]],
  ["Imagine",
    ["PREDICT FOR 2s STEP 100ms RENDER", "What happens next, with pictures."],
    ["PREDICT FOR 2s PUSH FROM (0, 50) TO (200, 50) SPEED 100 RADIUS 8", "What a round finger would do, moved along a line."],
    ["FABRICATE FROM latest ADD circle(x=0, y=0) AS ball, SET ball.vx = 1", "A changed scene. There are also REMOVE and COPY."],
    ["PREDICT FROM (FABRICATE ADD circle(vx=1) AS ball) FOR 5s UNTIL ball.x > 1", "Start from another query's scene, and stop at a test."]],
  ["Solids, from a depth camera",
    ["REPLAY * MAP shape AS form, z AS high", "Each shape and height. In place of *, name box, cylinder, sphere or hull."],
    ["on(a, b)   above(a, b)   distance3(a, b)", "Whether one rests on the other or is over it, and the gap in space."],
    ["PREDICT FOR 1s REMOVE EACH", "What would move if each object were taken away, and how likely that is."],
    ["REPLAY RENDER FROM (0.5, 0, 0.3) TO (0, 0.5, 0)", "A picture from one point in space towards another."]],
  ["Names and values",
    [`"space probe"`, "A name with a space or a sign goes in double quotes."],
    ["symbol = 'ship'", "Text goes in single quotes."],
    ["#k7m2x   @340   TIMELINE 5", "A track by its handle or number, an observation and a time-line."],
    ["x y width height angle vx vy speed red green blue symbol track time age", "The commonest fields. Taught adjectives and verbs are fields too."],
    ["distance(a, b)   if(test, a, b)", "The gap between two objects, and a choice."]],
];
