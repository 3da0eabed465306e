// The player: a dialog that shows whatever the address names after its "#".
//
// A page gives `startPlayer` a function from that name to an entry, or to null. An entry has `title`, `verdict` with
// its `tone`, `story`, `questions`, `facts`, `commands`, the links `previous` and `next`, and a `film` or null. Beyond
// what `drawView` reads, a film has `start` and `dt` [s], `marks`, the `legend` of the roles, and a `caption` in each view.

const dialog = byId("player"), slider = byId("time");
const ZOOMS = [0.35, 0.5, 0.7, 1, 1.5, 2.2, 3.2];
// An entry opens at its impact. While it `isUntouched`, Play starts from its beginning.
const player = { find: null, link: null, entry: null, views: [], frame: 0, zoom: 1, isUntouched: true, animation: null, moveCursors: null };

/** Returns a film, given all but its camera, and marks with a `label` and a `time`. */
function makeFilm(fields, encounterEnd) {
  const last = Math.max(...fields.views.map(({ run }) => run.last));
  const marks = fields.marks
    .map((mark) => ({ ...mark, frame: (mark.time - fields.start) / fields.dt }))
    .map((mark) => ({ ...mark, frame: clamp(mark.frame, 0, last), isEarlier: mark.frame < -1 }))
    .sort((a, b) => a.time - b.time);
  return { ...fields, marks, camera: makeCamera(fields.views.map(({ run }) => run), encounterEnd) };
}

function seek(frame) {
  const { film } = player.entry;
  player.frame = clamp(frame, 0, Number(slider.max));
  slider.value = Math.round(player.frame);
  slider.ariaValueText = byId("clock").value = `${(film.start + player.frame * film.dt).toFixed(1)} s`;
  player.views.forEach((view, side) => drawView(byId(side ? "right" : "left"), film, view, player.frame, player.zoom));
  player.moveCursors(player.frame);
}

function pause() {
  cancelAnimationFrame(player.animation);
  player.animation = null;
  byId("play").textContent = "Play";
}

function resume() {
  if (player.isUntouched || player.frame >= Number(slider.max)) seek(0);
  player.isUntouched = false;
  byId("play").textContent = "Pause";
  let before = null;
  player.animation = requestAnimationFrame(function advance(now) {
    const seconds = Math.min((now - (before ?? now)) / 1000, 0.25) * Number(byId("pace").value);
    before = now;
    seek(player.frame + seconds / player.entry.film.dt);
    if (player.frame >= Number(slider.max)) pause();
    else player.animation = requestAnimationFrame(advance);
  });
}

function jumpTo(frame) {
  player.isUntouched = false;
  pause();
  seek(frame);
}

/** Numbers the marks, on the slider and below it. Those that would overlap on the slider share a label. */
function showMarks(marks) {
  const last = Math.max(Number(slider.max), 1), pixels = byId("ticks").clientWidth / last, groups = [];
  marks.forEach(({ frame, isEarlier }, index) => {
    if (isEarlier) return;
    const group = groups.at(-1);
    if (group && (frame - group.frame) * pixels < 12 + 6 * group.numbers.length) group.numbers.push(index + 1);
    else groups.push({ frame, numbers: [index + 1] });
  });
  byId("ticks").replaceChildren(...groups.map(({ frame, numbers }) =>
    make("span", { className: "mark", style: `left: ${(100 * Math.min(frame, last)) / last}%` }, numbers.join(" "))));
  byId("marks").replaceChildren(...marks.map(({ label, time, frame, isEarlier }, index) =>
    make("button", { type: "button", onclick: () => jumpTo(frame) },
      make("span", { className: "mark" }, String(index + 1)), ` ${label}, ${time.toFixed(1)} s${isEarlier ? " (before this clip)" : ""}`)));
}

function showLegend(film) {
  const motions = player.views.flatMap(({ run }) => run.motions), has = (test) => motions.some(test);
  const lights = `linear-gradient(90deg, ${COLOURS.red} 33%, ${COLOURS.amber} 0 67%, ${COLOURS.green} 0)`;
  const items = [
    ...player.views.map(({ caption, colour }) => legendItem(caption, colour)),
    player.views[1]?.beside && legendItem("Where the policy is meanwhile", COLOURS.policy, "outline"),
    ...Object.entries(film.legend).map(([role, label]) => has((each) => each.role === role) && legendItem(label, COLOURS[role])),
    has(({ role, kind }) => role === "traffic" && kind === VEHICLE) && legendItem("Other vehicles", COLOURS.traffic),
    has(({ role, kind }) => role === "traffic" && kind !== VEHICLE) && legendItem("Other road users", COLOURS.unprotected, "round"),
    legendItem("Path", "var(--faint)", "dashed"),
    film.lights.length > 0 && legendItem("Traffic light, at its stop line", lights),
  ];
  byId("legend").replaceChildren(...items.filter(Boolean));
}

/** Shows the film's first view beside another, if there is one. */
function showViews(second, frame) {
  const { film } = player.entry;
  player.views = second ? [film.views[0], second] : [film.views[0]];
  byId("right").parentElement.hidden = !second;
  slider.max = Math.max(...player.views.map(({ run }) => run.last));
  player.moveCursors = drawTraces(film, player.views, Number(slider.max));
  showMarks(film.marks);
  showLegend(film);
  seek(frame);
}

function showFilm(film) {
  const [first, ...rest] = film.views;
  const choice = (view, index) => {
    const onchange = () => showViews(view, player.frame);
    return make("label", {}, make("input", { type: "radio", name: "view", checked: !index, onchange }), view.caption);
  };
  byId("left-caption").replaceChildren(first.caption);
  byId("right-caption").replaceChildren(...(rest.length > 1 ? rest.map(choice) : rest.map(({ caption }) => caption)));
  showViews(rest[0], first.endsAt ?? first.run.last);
}

function showEntry(entry) {
  const note = (text) => make("p", { className: "note" }, text);
  byId("title").textContent = entry.title;
  Object.assign(byId("verdict"), { textContent: entry.verdict, className: `badge ${entry.tone}` });
  byId("story").textContent = withUnitsJoined(entry.story);
  byId("commands").replaceChildren(...entry.commands.flatMap(([label, words]) => [note(label), commandLine(words)]));
  byId("questions").replaceChildren(...entry.questions.map(([question, answer, reason]) =>
    make("li", {}, make("strong", {}, question), " ",
      make("span", { className: `badge ${answer ? "bad" : "good"}` }, answer ? "yes" : "no"), make("p", {}, reason))));
  const link = make("a", { id: "link", href: player.link }, location.href);
  byId("facts").replaceChildren(...[...entry.facts, ["Link", link]].flatMap(([term, text]) => [make("dt", {}, term), make("dd", {}, text)]));
  for (const name of ["previous", "next"]) byId(name).disabled = !entry[name];
  byId("film").hidden = !entry.film;
  if (!dialog.open) dialog.showModal();
  dialog.focus();
  dialog.scrollTop = 0;
  if (entry.film) showFilm(entry.film);
}

async function followAddress(plays) {
  const link = location.hash, entry = await player.find(link);
  if (link !== location.hash) return; // The reader has moved on meanwhile.
  pause();
  if (!entry) return dialog.close();
  Object.assign(player, { link, entry, zoom: 1, isUntouched: true });
  showEntry(entry);
  if (plays && entry.film) resume();
}

/** Opens a link such as "#crash-3", and plays it. */
function play(link) {
  if (!link) return;
  history[dialog.open ? "replaceState" : "pushState"](null, "", link);
  followAddress(true);
}

function zoomBy(steps) {
  player.zoom = ZOOMS[clamp(ZOOMS.indexOf(player.zoom) + steps, 0, ZOOMS.length - 1)];
  seek(player.frame);
}

function onPlayerKey(event) {
  const toggle = () => byId("play").click(), step = (frames) => () => jumpTo(Math.round(player.frame) + frames);
  const isOnControl = event.target.matches("button, a");
  const actions = {
    ArrowUp: () => play(player.entry.previous),
    ArrowDown: () => play(player.entry.next),
    ...(player.entry.film && { ArrowLeft: step(-1), ArrowRight: step(1), ...(!isOnControl && { " ": toggle, Enter: toggle }) }),
  };
  if (!actions[event.key] || event.altKey || event.metaKey || event.target.matches("select, [type=radio]")) return;
  event.preventDefault();
  actions[event.key]();
}

/** Starts the player, given what finds a link's entry, and what is told the last link whenever the player closes. */
function startPlayer(find, onClose) {
  player.find = find;
  dialog.tabIndex = -1;
  byId("play").onclick = () => (player.animation === null ? resume() : pause());
  slider.oninput = () => jumpTo(slider.valueAsNumber);
  byId("zoom-in").onclick = () => zoomBy(1);
  byId("zoom-out").onclick = () => zoomBy(-1);
  for (const name of ["previous", "next"]) byId(name).onclick = () => play(player.entry[name]);
  byId("close").onclick = () => dialog.close();
  dialog.closedBy = "any";
  dialog.addEventListener("keydown", onPlayerKey);
  dialog.addEventListener("close", () => {
    if (dialog.open) return; // This event comes late, and another entry has been opened since.
    pause();
    if (location.hash === player.link) history.replaceState(null, "", location.href.split("#")[0]);
    onClose(player.link);
  });
  document.addEventListener("click", (event) => {
    const anchor = event.target.closest("a[data-plays]");
    if (!anchor || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    play(anchor.hash);
  });
  addEventListener("hashchange", () => followAddress(false));
  onRestyle(() => dialog.open && player.entry.film && showViews(player.views[1], player.frame));
  followAddress(false);
}
