// The charts of speed and braking under the player.

const CHART = { height: 104, left: 30, right: 10, top: 7, bottom: 17 }; // pixels

function makeSvg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** Returns the least of 1, 2, 5, 10, 20, ... that cuts a span into no more than some parts. */
function roundStep(span, parts) {
  const power = 10 ** Math.max(Math.floor(Math.log10(span / parts)), 0);
  return power * [1, 2, 5, 10].find((factor) => factor * power * parts >= span);
}

/** Returns the deceleration at each frame [m/s^2]. */
function brakingOf({ speed }, dt) {
  return speed.map((_, index) => {
    const before = Math.max(index - 1, 0), after = Math.min(index + 1, speed.length - 1);
    return (speed[before] - speed[after]) / (dt * (after - before || 1));
  });
}

/** Fills a box with a chart of some lines over a film's frames. Returns a function that moves its cursor. */
function drawChart(box, film, lastFrame, lines, leastTop) {
  const width = box.clientWidth, bottom = CHART.height - CHART.bottom, values = lines.flatMap((line) => line.values);
  const [least, most] = [Math.min(0, ...values), Math.max(leastTop, ...values)], step = roundStep(most - least, 4);
  const x = (frame) => CHART.left + (frame / Math.max(lastFrame, 1)) * (width - CHART.left - CHART.right);
  const y = (value) => bottom - ((value - least) / (most - least)) * (bottom - CHART.top);
  const upright = (frame, name) => makeSvg("line", { class: name, x1: x(frame), x2: x(frame), y1: CHART.top, y2: bottom });
  const parts = [], seconds = lastFrame * film.dt, timeStep = roundStep(seconds, width / 60);
  for (let value = step * Math.ceil(least / step); value <= most; value += step) {
    parts.push(makeSvg("line", { class: "grid", x1: x(0), x2: x(lastFrame), y1: y(value), y2: y(value) }));
    parts.push(makeSvg("text", { x: CHART.left - 5, y: y(value) + 4, "text-anchor": "end" }, String(value)));
  }
  for (let time = timeStep * Math.ceil(film.start / timeStep); time <= film.start + seconds; time += timeStep) {
    const place = { x: x((time - film.start) / film.dt), y: CHART.height - 3, "text-anchor": "middle" };
    parts.push(makeSvg("text", place, `${time} s`));
  }
  parts.push(...film.marks.map(({ frame }) => upright(frame, "moment")));
  for (const { first, values, colour, dashes = "none" } of lines) {
    const points = values.map((value, index) => `${x(first + index).toFixed(1)},${y(value).toFixed(1)}`).join(" ");
    parts.push(makeSvg("polyline", { points, stroke: colour, "stroke-dasharray": dashes }));
  }
  const cursor = upright(0, "cursor");
  box.replaceChildren(makeSvg("svg", { viewBox: `0 0 ${width} ${CHART.height}`, role: "img" }, ...parts, cursor));
  return (frame) => cursor.setAttribute("transform", `translate(${x(frame) - x(0)})`);
}

/** Draws both charts for the views on show. Returns a function that moves their cursors. */
function drawTraces(film, views, lastFrame) {
  const egos = views.map(({ run, colour }) => ({ motion: run.ego, colour })).reverse();
  const others = views[0].run.others.map((motion) => ({ motion, colour: COLOURS.other, dashes: "5 3" }));
  const lines = (drawn, valuesOf) => drawn.map((line) => ({ ...line, first: line.motion.first, values: valuesOf(line.motion) }));
  const cursors = [
    drawChart(byId("speed"), film, lastFrame, lines([...others, ...egos], ({ speed }) => speed.map((v) => 3.6 * v)), 10),
    drawChart(byId("braking"), film, lastFrame, lines(egos, (motion) => brakingOf(motion, film.dt)), 8),
  ];
  return (frame) => cursors.forEach((move) => move(frame));
}
