// Where a picture looks: between the ego and the other, from far enough to show both.

const LEAST_WIDTH = 36, LEAST_HEIGHT = 20; // m
const VIEW_MARGIN = 5; // m around the centres of the two
const PARTING = 25; // m, beyond which the camera lets the other go once the encounter is over

/** Returns the way from the ego to the other at each frame, as far as the camera follows it. */
function offsetsOf(run, encounterEnd) {
  const offsets = Array.from({ length: run.last + 1 }, (_, frame) => {
    const ego = poseAt(run.ego, frame), motion = run.others.findLast(({ first }) => first <= frame) ?? run.others[0];
    const other = motion ? poseAt(motion, frame) : ego;
    return [other.x - ego.x, other.y - ego.y];
  });
  const distances = offsets.map((offset) => Math.hypot(...offset));
  const end = clamp(encounterEnd, distances.indexOf(Math.min(...distances)), run.last);
  return offsets.map((offset, frame) => {
    const share = frame > end ? Math.min(1, Math.max(PARTING, distances[end]) / distances[frame]) : 1;
    return offset.map((value) => share * value);
  });
}

/**
 * Returns a function from a run, a frame, a picture's size and a zoom to that picture's centre, angle and scale.
 * The runs share the angle, in which the ego sets out to the right, and the scale, which never shrinks.
 */
function makeCamera(runs, encounterEnd) {
  const angle = runs[0].ego.heading[0], cos = Math.cos(angle), sin = Math.sin(angle);
  const offsets = new Map(runs.map((run) => [run, offsetsOf(run, encounterEnd)]));
  const last = Math.max(...runs.map((run) => run.last));
  const along = Array(last + 2).fill(0), across = Array(last + 2).fill(0); // The most from each frame on [m].
  for (let frame = last; frame >= 0; frame--) {
    const now = runs.filter((run) => frame <= run.last).map((run) => offsets.get(run)[frame]);
    along[frame] = Math.max(along[frame + 1], ...now.map(([x, y]) => Math.abs(cos * x + sin * y)));
    across[frame] = Math.max(across[frame + 1], ...now.map(([x, y]) => Math.abs(cos * y - sin * x)));
  }
  return (run, frame, width, height, zoom) => {
    const before = Math.floor(frame), after = Math.ceil(frame);
    const mix = (first, second) => first + (frame - before) * (second - first);
    const [x, y] = offsets.get(run)[before].map((value, axis) => mix(value, offsets.get(run)[after][axis]));
    const wide = Math.max(LEAST_WIDTH, 1.1 * mix(along[before], along[after]) + 2 * VIEW_MARGIN);
    const high = Math.max(LEAST_HEIGHT, 1.3 * mix(across[before], across[after]) + 2 * VIEW_MARGIN);
    const ego = poseAt(run.ego, frame), share = 0.5 / Math.max(zoom, 1);
    return { x: ego.x + share * x, y: ego.y + share * y, angle, scale: zoom * Math.min(width / wide, height / high) };
  };
}
