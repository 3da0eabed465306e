// The report's crashes and incidents, as rows, as films and as entries of the player.

const TONE_OF_VERDICT = { "at fault": "bad", incident: "warn" };
const isComparison = data.policies.length > 1;
const events = (await unpack(data.rows)).map((row) => Object.fromEntries(data.columns.map((name, i) => [name, row[i]])));

const nounOf = (event) => (event.verdict === "incident" ? "incident" : "crash");
const linkOf = (event) => event && `#${nounOf(event)}-${event.id}`;
const eventOf = (link) => events[link.match(/^#(?:crash|incident)-(\d+)$/)?.[1]];
const renderCommand = (event) => ["adv", "render", pageFolder(), "--crash", `${event.id}`, "--out", `${linkOf(event).slice(1)}.mp4`];

async function storyOf({ id }) {
  return (await unpack(data.stories[Math.floor(id / data.storiesPerPack)]))[id % data.storiesPerPack];
}

async function filmOf(event, story) {
  if (!data.clips[event.id]) return null;
  const [runs, lines] = await Promise.all([data.clips[event.id], data.maps[event.scene]].map(unpack));
  const { start, dt, lights } = runs, road = decodeRoad(lines), isCrash = nounOf(event) === "crash";
  const view = (name, fields) => runs[name] && { run: decodeRun(runs[name], dt), road, colour: COLOURS[name], ...fields };
  const endsAt = Math.round((story.time - start) / dt);
  const policy = view("policy", { caption: "The policy", ending: story.ending, tone: isCrash ? "bad" : "warn", endsAt });
  if (isCrash) runs.careful ??= runs.policy; // It never took over.
  const careful = story.questions[2]?.[1] ? { tone: "good", endsAt } : { tone: "bad" };
  const views = [
    policy,
    view("careful", { caption: "The careful driver", ending: story.careful_ending, beside: policy, ...careful }),
    view("escape", { caption: "The last escape", ending: "Escaped", tone: "good", endsAt, beside: policy }),
  ].filter(Boolean);
  const legend = { other: `The ${event.road_user} that it touches`, attacker: "An attacker" };
  const marks = story.marks.map(([label, time]) => ({ label, time }));
  return makeFilm({ start, dt, lights, views, legend, marks }, endsAt);
}

/** Returns the player's entry for an event, given the events among which it is listed. */
async function entryOf(event, listed) {
  const story = await storyOf(event), film = await filmOf(event, story), place = listed.indexOf(event);
  const tone = TONE_OF_VERDICT[event.verdict];
  const name = `${nounOf(event) === "crash" ? "Crash" : "Incident"} ${event.id}${isComparison ? ` of ${event.policy}` : ""}`;
  return {
    title: `${name}: ${[...new Set([event.situation, event.cause])].join(", ")}`,
    verdict: tone ? event.verdict : `not at fault: ${event.verdict}`,
    tone: tone ?? "",
    story: story.text,
    questions: story.questions,
    facts: isComparison ? [["Aimed at", event.aimed_at], ...story.facts] : story.facts,
    commands: film ? [["This command replays it as a video, and needs no policy:", renderCommand(event)]] : [],
    previous: linkOf(listed[place - 1]),
    next: linkOf(listed[place + 1]),
    film,
  };
}

for (const box of document.querySelectorAll("[data-command]")) box.append(commandLine(renderCommand(events[box.dataset.command])));
byId("retest")?.append(commandLine(["adv", "retest", "POLICY", pageFolder()]));
for (const canvas of document.querySelectorAll("canvas[data-event]")) {
  const event = events[canvas.dataset.event];
  drawStill(canvas, async () => filmOf(event, await storyOf(event)));
}
