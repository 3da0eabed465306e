// One picture of a run: the road, the lights, the paths and the road users.

const COLOURS = {
  policy: "#2583f5", careful: "#10b394", escape: "#b070f0", other: "#ee3b30", attacker: "#ff9a85",
  traffic: "#cdd0d6", unprotected: "#f5b942", road: "#555a63", crosswalk: "#777c86", outline: "#16181c",
  red: "#ff4d6a", amber: "#ffb900", green: "#35e06b",
};
const TONES = { bad: "#b9251b", warn: "#7d4e00", good: "#08694f" };
// Colour, width [m] and dashes [m], from the bottom up.
const PAINT = {
  white: ["#e2e2e2", 0.15, []],
  broken: ["#e2e2e2", 0.15, [3, 3]],
  yellow: ["#f0c83c", 0.15, []],
  edge: ["#1e2024", 0.25, []],
};
const LEAST_LABELLED = 240; // pixels across a picture
const LEAST_RADIUS = 4; // pixels, of a pedestrian
const LEAST_LENGTH = 13; // pixels, below which the ego and the other get a ring

/** Returns a path for each style of `MapLines`. */
function decodeRoad(lines) {
  return Object.fromEntries(Object.entries(lines).map(([style, shapes]) => {
    const path = new Path2D();
    for (const shape of shapes) {
      path.moveTo(shape[0] / 10, shape[1] / 10);
      for (let i = 2; i < shape.length; i += 2) path.lineTo(shape[i] / 10, shape[i + 1] / 10);
    }
    return [style, path];
  }));
}

function strokePath(context, path, colour, width, dashes = []) {
  Object.assign(context, { strokeStyle: colour, lineWidth: width, lineJoin: "round" });
  context.setLineDash(dashes);
  context.stroke(path);
}

function fillPath(context, path, colour, rule = "nonzero") {
  context.fillStyle = colour;
  context.fill(path, rule);
}

function lineThrough(xs, ys) {
  const path = new Path2D();
  xs.forEach((x, index) => path.lineTo(x, ys[index]));
  return path;
}

function disc(x, y, radius) {
  const path = new Path2D();
  path.arc(x, y, radius, 0, 2 * Math.PI);
  return path;
}

function drawRoad(context, road, pixel) {
  fillPath(context, road.surface, COLOURS.road, "evenodd");
  if (road.crosswalk) fillPath(context, road.crosswalk, COLOURS.crosswalk);
  for (const [style, [colour, width, dashes]] of Object.entries(PAINT)) {
    if (road[style]) strokePath(context, road[style], colour, Math.max(width, 0.6 * pixel), dashes);
  }
}

/** Draws each light as a bar across its lane. Where the lights for a lane's turns differ, they share that bar. */
function drawLights(context, lights, frame, pixel) {
  const shown = lights.map((light) => ({ ...light, colour: light.changes.findLast(([from]) => from <= frame)[1] }));
  for (const { x, y, heading } of shown) {
    const here = shown.filter((light) => light.colour && Math.hypot(light.x - x, light.y - y) < 1);
    [...new Set(here.map((light) => light.colour))].sort().forEach((colour, index, colours) => {
      if (heading === null) return fillPath(context, disc(x, y, 0.7), COLOURS[colour]);
      const ends = [index, index + 1].map((end) => 3 * (end / colours.length - 0.5));
      const bar = lineThrough(ends.map((end) => x - end * Math.sin(heading)), ends.map((end) => y + end * Math.cos(heading)));
      strokePath(context, bar, COLOURS[colour], Math.max(0.6, 3 * pixel));
    });
  }
}

function drawRoadUser(context, motion, frame, colour, pixel, isOutline = false) {
  const { x, y, heading } = poseAt(motion, frame), { kind, length, width, role } = motion;
  context.save();
  context.translate(x, y);
  context.rotate(heading);
  let body = new Path2D();
  if (kind === PEDESTRIAN) body = disc(0, 0, Math.max(length / 2, width / 2, LEAST_RADIUS * pixel));
  else body.roundRect(-length / 2, -width / 2, length, width, Math.min(0.25, width / 2));
  if (isOutline) {
    strokePath(context, body, colour, 1.5 * pixel);
  } else {
    fillPath(context, body, colour);
    strokePath(context, body, COLOURS.outline, 0.7 * pixel);
    context.fillStyle = "#0008";
    if (kind === VEHICLE) context.fillRect(0.12 * length, -0.38 * width, 0.15 * length, 0.76 * width);
    if (kind === CYCLIST) fillPath(context, disc(0.1 * length, 0, 0.22), "#fff");
    const isSmall = length < LEAST_LENGTH * pixel && (role === "ego" || role === "other");
    if (isSmall) strokePath(context, disc(0, 0, 0.8 * LEAST_LENGTH * pixel), colour, 1.5 * pixel);
  }
  context.restore();
}

function drawLabel(context, text, x, y, background) {
  Object.assign(context, { font: "600 13px system-ui, sans-serif", textBaseline: "middle" });
  const box = new Path2D();
  box.roundRect(x, y, context.measureText(text).width + 14, 22, 5);
  fillPath(context, box, background);
  context.fillStyle = "#fff";
  context.fillText(text, x + 7, y + 11.5);
}

function drawScaleBar(context, scale, width, height) {
  const metres = [50, 20, 10, 5, 2].find((length) => length * scale < width / 5) ?? 1;
  const box = new Path2D(), left = width - 12 - metres * scale;
  box.roundRect(left - 38, height - 24, metres * scale + 44, 18, 5);
  fillPath(context, box, "#16181caa");
  strokePath(context, lineThrough([left, width - 12], [height - 15, height - 15]), "#fff", 2);
  Object.assign(context, { font: "11px system-ui, sans-serif", fillStyle: "#fff", textBaseline: "middle" });
  context.fillText(`${metres} m`, left - 33, height - 14.5);
}

/**
 * Draws one of a film's views at a frame. After its run has ended, the last frame stays.
 * A film has `lights`, `camera` and `views`. A view has a `run`, a `road`, its ego's `colour`, and an `ending` in words
 * with a `tone`. It may have `endsAt`, the frame from which those words show, and `beside`, a view whose ego is outlined.
 */
function drawView(canvas, film, view, wantedFrame, zoom = 1) {
  const { context, width, height } = prepareCanvas(canvas), { run } = view, frame = Math.min(wantedFrame, run.last);
  if (!width || !height) return;
  const { x, y, angle, scale } = film.camera(run, frame, width, height, zoom), pixel = 1 / scale;
  context.fillStyle = themeColour("--ground");
  context.fillRect(0, 0, width, height);
  context.save();
  context.transform(scale, 0, 0, -scale, width / 2, height / 2);
  context.rotate(-angle);
  context.translate(-x, -y);
  drawRoad(context, view.road, pixel);
  drawLights(context, film.lights, frame, pixel);
  const colourOf = ({ role, kind }) => {
    if (role === "traffic") return kind === VEHICLE ? COLOURS.traffic : COLOURS.unprotected;
    return role === "ego" ? view.colour : COLOURS[role];
  };
  const involved = run.motions.filter(({ role }) => role !== "traffic");
  for (const motion of involved) {
    strokePath(context, lineThrough(motion.x, motion.y), colourOf(motion), 2 * pixel, [5 * pixel, 4 * pixel]);
  }
  if (view.beside) drawRoadUser(context, view.beside.run.ego, frame, view.beside.colour, pixel, true);
  for (const motion of [...run.motions.filter(({ role }) => role === "traffic"), ...involved]) {
    if (motion.first <= frame && frame <= motion.last) drawRoadUser(context, motion, frame, colourOf(motion), pixel);
  }
  context.restore();
  if (width < LEAST_LABELLED) return;
  drawLabel(context, `${(3.6 * poseAt(run.ego, frame).speed).toFixed(0)} km/h`, 6, 6, "#16181ccc");
  if (frame >= Math.min(view.endsAt ?? Infinity, run.last)) drawLabel(context, view.ending, 6, height - 28, TONES[view.tone]);
  drawScaleBar(context, scale, width, height);
}

/** Draws the moment at which a film's first view ends, once the canvas is no longer folded away. */
function drawStill(canvas, loadFilm) {
  let film;
  const draw = () => film && drawView(canvas, film, film.views[0], film.views[0].endsAt ?? Infinity);
  const load = async () => {
    const whole = await loadFilm(), { run, endsAt = run.last } = whole.views[0];
    film = { ...whole, camera: makeCamera([run], endsAt) };
    draw();
  };
  if (canvas.closest("details")) canvas.closest("details").addEventListener("toggle", load, { once: true });
  else load();
  onRestyle(draw);
}
