// A suite's cases, as records, as films and as entries of the player.

// The words and the unit of each built-in parameter.
const PARAMETERS = new Map(Object.entries({
  ego_kmh: ["ego speed", " km/h"],
  target_kmh: ["target speed", " km/h"],
  other_kmh: ["other car", " km/h"],
  location_pct: ["impact point from the right", "%"],
  distance_m: ["distance", " m"],
  lateral_mps: ["sideways speed", " m/s"],
  decel_g: ["lead's braking", " g"],
  headway_s: ["time gap", " s"],
}));
const TWIN_FRAMES_PAST_CASE = 20; // A twin in which nothing happens is shown no further.
const ENDINGS = { avoided: "No contact", off_road: "Left the road", braked: "Braked for nothing" };
const TWIN_DEEDS = { avoided: "drives on", crash: "crashes", off_road: "leaves the road", braked: "brakes for nothing" };

const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const labelOf = (name) => PARAMETERS.get(name) ?? [name, ""];
const describe = (parameters, names) => names.map((name) => `${labelOf(name)[0]} ${parameters[name]}${labelOf(name)[1]}`).join(", ");
const linkOf = (each) => each && `#case-${each.family.name}-${each.index}`;

/** Returns a record for each row of some columns. */
function recordsOf(columns) {
  const entries = Object.entries(columns);
  return entries[0][1].map((_, row) => Object.fromEntries(entries.map(([name, values]) => [name, values[row]])));
}

async function loadFamily([name, packed]) {
  const family = { ...(await unpack(packed)), name }, parameters = recordsOf(family.parameters);
  family.twins = recordsOf(family.twins);
  family.cases = recordsOf(family.cases).map((each, index) => ({ ...each, family, index, parameters: parameters[index] }));
  return [name, family];
}

const families = new Map(await Promise.all(Object.entries(data.results).map(loadFamily)));

function caseOf(link) {
  const [, name, index] = link.match(/^#case-(\w+)-(\d+)$/) ?? [];
  return families.get(name)?.cases[index];
}

function storyOf(each) {
  const { family, parameters, outcome, seconds, impact } = each, names = new Intl.ListFormat("en-GB");
  const deed = {
    avoided: "touches nobody",
    crash: `crashes at ${impact.toFixed(0)} km/h after ${seconds.toFixed(1)} s`,
    off_road: `leaves the road after ${seconds.toFixed(1)} s`,
  }[outcome];
  const sentences = [
    `${capitalised(describe(parameters, Object.keys(parameters)))}.`,
    `The policy ${deed}, and ${TWIN_DEEDS[family.twins[each.twin].outcome]} in the twin.`,
  ];
  for (const [crashes, words] of [[false, "No crash for"], [true, "A crash for"]]) {
    const drivers = family.references.filter((_, index) => each.referenceCrashes[index] === crashes);
    if (drivers.length) sentences.push(`${words} the reference driver${drivers.length > 1 ? "s" : ""} ${names.format(drivers)}.`);
  }
  return withUnitsJoined(sentences.join(" "));
}

function commandOf({ family, parameters }) {
  const ranges = Object.entries(parameters).map(([name, value]) => `${name}=${value}`);
  const name = data.builtIn.includes(family.name) ? family.name : "YOUR_MODULE:YOUR_FAMILY";
  return [...data.command, "--family", name, "--range", ...ranges, "--out", "one-case"];
}

/** Returns a run with its road, given a family's packed `Clips`. The target that it hit, or else the first, is the other. */
async function loadRun(clips, index, isCrash) {
  clips.shared ??= Promise.all([clips.motions, clips.roads].map(unpack));
  const [[motions, roads], runs] = await Promise.all([clips.shared, unpack(clips.runs[Math.floor(index / data.runsPerPack)])]);
  const [road, begins, last, poses, targets] = runs[index % data.runsPerPack], [length, width] = data.car;
  const ego = { role: "ego", kind: VEHICLE, length, width, first: 0, last, stride: data.egoStride, poses };
  const run = decodeRun([ego, ...targets.map(([key, startX, startY]) => {
    const [length, width, kind, [x, y, heading]] = motions[key], from = (start, steps) => [start + steps[0], ...steps.slice(1)];
    return { role: "traffic", kind, length, width, first: 0, last, stride: 1, poses: [from(startX, x), from(startY, y), heading] };
  })], data.dt);
  const gapTo = (motion) => {
    const [dx, dy, heading] = [motion.x[last] - run.ego.x[last], motion.y[last] - run.ego.y[last], run.ego.heading[last]];
    const [along, across] = [dx * Math.cos(heading) + dy * Math.sin(heading), dy * Math.cos(heading) - dx * Math.sin(heading)];
    return Math.max(Math.abs(along) - (length + motion.length) / 2, Math.abs(across) - (width + motion.width) / 2);
  };
  run.others = run.motions.slice(1).sort((a, b) => (isCrash ? gapTo(a) - gapTo(b) : 0)).slice(0, 1);
  for (const motion of run.others) motion.role = "other";
  return { run, road: decodeRoad(roads[road]), begins };
}

async function filmOf(each) {
  const clips = data.clips[each.family.name], twin = each.family.twins[each.twin], isCrash = each.outcome === "crash";
  const view = (loaded, { outcome, impact }, caption, colour) => ({
    ...loaded, caption, colour, ending: ENDINGS[outcome] ?? `Impact at ${impact.toFixed(0)} km/h`, tone: outcome === "avoided" ? "good" : "bad",
  });
  const views = [
    view(await loadRun(clips.cases, each.index, isCrash), each, "The policy in the case", COLOURS.policy),
    view(await loadRun(clips.twins, each.twin, twin.outcome === "crash"), twin, "The policy in its harmless twin", COLOURS.careful),
  ];
  if (twin.outcome === "avoided") shortenRun(views[1].run, views[0].run.last + TWIN_FRAMES_PAST_CASE);
  const marks = [{ label: "The test begins", time: views[0].begins * data.dt }];
  if (each.outcome !== "avoided") marks.push({ label: isCrash ? "Impact" : ENDINGS[each.outcome], time: each.seconds });
  const fields = { start: 0, dt: data.dt, lights: [], views, marks, legend: { other: "The target" } };
  return makeFilm(fields, isCrash ? views[0].run.last : 0);
}

async function entryOf(each) {
  const { family, index, passed, preventable } = each;
  return {
    title: `${family.name}, case ${index}`,
    verdict: passed ? "passed" : preventable ? "preventable failure" : "failed, as every reference driver does",
    tone: passed ? "good" : preventable ? "bad" : "",
    story: storyOf(each),
    questions: [],
    facts: [],
    commands: [["This command runs the case alone:", commandOf(each)]],
    previous: linkOf(family.cases[index - 1]),
    next: linkOf(family.cases[index + 1]),
    film: await filmOf(each),
  };
}
