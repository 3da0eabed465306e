// Road users' motions, from the form that `campaign.clips.Motion` describes to metres and seconds.

const VEHICLE = 1, PEDESTRIAN = 2, CYCLIST = 3; // `TrackKind`

/** Returns the values at the frames from `first` to `last`, given some at rising frames. Beyond those, lines go on. */
function interpolate(frames, values, first, last) {
  let knot = 0;
  return Array.from({ length: last - first + 1 }, (_, index) => {
    while (knot < frames.length - 2 && frames[knot + 1] < first + index) knot++;
    if (frames.length === 1) return values[0];
    const share = (first + index - frames[knot]) / (frames[knot + 1] - frames[knot]);
    return values[knot] + share * (values[knot + 1] - values[knot]);
  });
}

/** Returns a motion with `x`, `y`, `heading` and `speed` for each of its frames. */
function decodeMotion(motion, dt) {
  const { first, last, stride } = motion, frames = [];
  for (let frame = first; frame < last; frame += stride) frames.push(frame);
  frames.push(last);
  const [x, y, heading, speed] = motion.poses.map((differences) => {
    let sum = 0;
    return frames.map((_, index) => (sum += differences[index] ?? 0) / 100);
  });
  for (let i = 1; i < frames.length; i++) {
    heading[i] -= 2 * Math.PI * Math.round((heading[i] - heading[i - 1]) / (2 * Math.PI));
  }
  const spread = (values, at = frames) => interpolate(at, values, first, last);
  const decoded = { ...motion, x: spread(x), y: spread(y), heading: spread(heading) };
  if (speed || frames.length === 1) return { ...decoded, speed: spread(speed ?? [0]) };
  const stretches = frames.slice(1).map((frame, i) => ({
    middle: (frames[i] + frame) / 2,
    speed: Math.hypot(x[i + 1] - x[i], y[i + 1] - y[i]) / (dt * (frame - frames[i])),
  }));
  const speeds = spread(stretches.map((each) => each.speed), stretches.map((each) => each.middle));
  return { ...decoded, speed: speeds.map((value) => Math.max(value, 0)) };
}

/** Returns a run, given its motions with the ego's first. */
function decodeRun(encoded, dt) {
  const motions = encoded.map((motion) => decodeMotion(motion, dt));
  return { motions, ego: motions[0], others: motions.filter(({ role }) => role === "other"), last: motions[0].last };
}

/** Ends a run at a frame, unless it ends sooner. */
function shortenRun(run, last) {
  run.last = Math.min(run.last, last);
  for (const motion of run.motions) {
    motion.last = Math.min(motion.last, last);
    for (const name of ["x", "y", "heading", "speed"]) motion[name].splice(last + 1 - motion.first);
  }
}

/** Returns the pose at a frame, which need not be whole. Outside the motion it is the nearest one. */
function poseAt(motion, frame) {
  const place = clamp(frame, motion.first, motion.last) - motion.first, index = Math.floor(place);
  const at = (values) => values[index] + (place - index) * ((values[index + 1] ?? 0) - values[index]);
  return { x: at(motion.x), y: at(motion.y), heading: at(motion.heading), speed: at(motion.speed) };
}
