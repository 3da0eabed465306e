// The picture of one pass map. A sheet holds the cases that agree in all but the two parameters across and up.

const CELL_KINDS = {
  passed: { label: "Passed", colour: "#cfe9d8", darkColour: "#234234" },
  preventable: { label: "Preventable crash", colour: "#d3362b", isMarked: true },
  crash: { label: "Crash, as for every reference", colour: "#b9bdc6", darkColour: "#565c68" },
  off_road: { label: "Off road", colour: "#8e5bd0" },
  twin: { label: "Failed its twin", colour: "#b87400" },
};
// The colour of each reference driver's boundary, and its dashes, so that the lines differ in grey too.
const BOUNDARIES = [["#0a6cff", [], "solid"], ["#00a0a8", [6, 3], "dashed"], ["#f0a000", [2, 2], "dotted"], ["#d040d0", [10, 3], "dashed"]];
const MAP = { left: 34, right: 4, top: 20, bottom: 36, tallestCell: 34, lowestCell: 14, height: 330, tallest: 900 }; // pixels

const isDark = () => matchMedia("screen and (prefers-color-scheme: dark)").matches;
const colourOfKind = (kind) => (isDark() && kind.darkColour) || kind.colour;

function kindOf({ passed, preventable, outcome }) {
  if (outcome === "crash") return preventable ? CELL_KINDS.preventable : CELL_KINDS.crash;
  return passed ? CELL_KINDS.passed : outcome === "off_road" ? CELL_KINDS.off_road : CELL_KINDS.twin;
}

/** Returns a family's sheets. Each has its `cases`, the `values` across and up, and `at(column, row)` for a case. */
function sheetsOf(family) {
  const { across, up, fixed } = family.axes, keyOf = (parameters) => describe(parameters, fixed);
  const boundaries = Map.groupBy(family.boundary, ([parameters]) => keyOf(parameters));
  return [...Map.groupBy(family.cases, (each) => keyOf(each.parameters))].map(([title, cases]) => {
    const valuesOf = (name) => [...new Set(cases.map((each) => each.parameters[name]))].sort((a, b) => a - b || 0);
    const values = [across, up].map(valuesOf), places = values.map((list) => new Map(list.map((value, i) => [value, i])));
    const sheet = { title, cases, values, family }, cells = new Map();
    for (const each of cases) {
      Object.assign(each, { sheet, column: places[0].get(each.parameters[across]), row: places[1].get(each.parameters[up]) });
      cells.set(`${each.column} ${each.row}`, each);
    }
    const refined = (boundaries.get(title) ?? []).map(([parameters, value]) => {
      const column = values[0].findLastIndex((each) => each <= value), [low, high] = values[0].slice(column);
      return { column: column + (value - low) / (high - low), row: places[1].get(parameters[up]) };
    });
    return Object.assign(sheet, { refined, at: (column, row) => cells.get(`${column} ${row}`) });
  });
}

/** Returns where a sheet's cells lie on a canvas of some width. */
function layoutOf(sheet, width) {
  const [columns, rows] = sheet.values.map((list) => list.length);
  const cellWidth = (width - MAP.left - MAP.right) / columns;
  const cellHeight = Math.min(clamp(MAP.height / rows, MAP.lowestCell, MAP.tallestCell), MAP.tallest / rows);
  const bottom = MAP.top + rows * cellHeight;
  return {
    cellWidth, cellHeight, bottom, height: bottom + MAP.bottom,
    x: (column) => MAP.left + column * cellWidth,
    y: (row) => bottom - row * cellHeight,
    caseAt: (x, y) => sheet.at(Math.floor((x - MAP.left) / cellWidth), Math.floor((bottom - y) / cellHeight)),
  };
}

function drawAxes(context, sheet, { x, y, cellWidth, cellHeight, bottom }) {
  const { across, up } = sheet.family.axes, [columns, rows] = sheet.values;
  const title = (name) => capitalised(labelOf(name).map((part) => part.trim()).filter(Boolean).join(", "));
  Object.assign(context, { font: "12px system-ui, sans-serif", fillStyle: themeColour("--faint"), textBaseline: "middle", textAlign: "center" });
  const widest = columns.reduce((most, value) => Math.max(most, context.measureText(value).width), 0);
  const [everyColumn, everyRow] = [Math.ceil((widest + 10) / cellWidth), Math.ceil(15 / cellHeight)];
  columns.forEach((value, column) => column % everyColumn || context.fillText(value, x(column + 0.5), bottom + 11));
  context.fillText(title(across), x(columns.length / 2), bottom + 28);
  if (!up) return;
  context.textAlign = "right";
  rows.forEach((value, row) => row % everyRow || context.fillText(value, MAP.left - 5, y(row + 0.5), MAP.left - 6));
  context.textAlign = "left";
  context.fillText(title(up), 0, 8);
}

function drawCells(context, sheet, { x, y, cellWidth, cellHeight }) {
  const gap = Math.min(cellWidth, cellHeight) > 8 ? 1 : 0, hasRoom = cellWidth >= 36 && cellHeight >= 18;
  Object.assign(context, { font: "600 12px system-ui, sans-serif", textBaseline: "middle", textAlign: "center" });
  for (const each of sheet.cases) {
    const kind = kindOf(each), [left, top] = [x(each.column), y(each.row + 1)];
    const hasNumber = hasRoom && each.outcome === "crash", middle = [left + cellWidth / 2, top + cellHeight / 2];
    context.fillStyle = colourOfKind(kind);
    context.fillRect(left + gap / 2, top + gap / 2, cellWidth - gap, cellHeight - gap);
    context.fillStyle = each.preventable ? "#fff" : themeColour("--text");
    if (hasNumber) context.fillText(each.impact.toFixed(0), middle[0] + (each.preventable ? 4 : 0), middle[1] + 1);
    if (each.preventable) context.fill(disc(middle[0] - (hasNumber ? 11 : 0), middle[1], Math.min(2.2, cellWidth / 4, cellHeight / 4)));
  }
}

/** Draws a line around the cases in which a reference driver crashes, with a shade on their side of it. */
function drawBoundary(context, sheet, { x, y, cellWidth }, reference) {
  const [colour, dashes] = BOUNDARIES[reference % BOUNDARIES.length], path = new Path2D(), shade = new Path2D();
  // The lines are shifted, so that those which coincide lie side by side.
  const thickness = cellWidth > 8 ? 2 : 1.4, shift = 0.9 * thickness * (reference - (sheet.family.references.length - 1) / 2);
  for (const { column, row, referenceCrashes } of sheet.cases) {
    for (const [right, above] of [[1, 0], [0, 1]]) {
      const neighbour = sheet.at(column + right, row + above);
      if (!neighbour || neighbour.referenceCrashes[reference] === referenceCrashes[reference]) continue;
      const inward = (referenceCrashes[reference] ? -1.5 : 1.5) * thickness;
      for (const [line, dx, dy] of [[path, shift, shift], [shade, shift + right * inward, shift - above * inward]]) {
        line.moveTo(x(column + right) + dx, y(row + above) + dy);
        line.lineTo(x(column + 1) + dx, y(row + 1) + dy);
      }
    }
  }
  strokePath(context, shade, `${colour}48`, 3 * thickness);
  strokePath(context, path, colour, thickness, dashes);
}

/** Draws a sheet with the boundaries of some reference drivers, given by index, and a frame around one case. */
function drawSheet(canvas, sheet, references, chosen) {
  const layout = layoutOf(sheet, canvas.clientWidth), { x, y, cellWidth, cellHeight } = layout;
  if (cellWidth <= 0) return;
  const { context } = prepareCanvas(canvas, layout.height), ink = themeColour("--text");
  drawAxes(context, sheet, layout);
  drawCells(context, sheet, layout);
  for (const reference of references) drawBoundary(context, sheet, layout, reference);
  for (const { column, row } of sheet.refined) {
    const tick = lineThrough([x(column + 0.5), x(column + 0.5)], [y(row + 0.08), y(row + 0.92)]);
    strokePath(context, tick, ink, 2.5);
  }
  if (chosen?.sheet !== sheet) return;
  const frame = new Path2D();
  frame.rect(x(chosen.column), y(chosen.row + 1), cellWidth, cellHeight);
  strokePath(context, frame, themeColour("--paper"), 4);
  strokePath(context, frame, ink, 2);
}
