// Sets up the maps, the worst case and the player.

const MOVES = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

function legendOf(family, references, redraw) {
  const kinds = new Set(family.cases.map(kindOf));
  const cells = Object.values(CELL_KINDS).filter((kind) => kinds.has(kind));
  const lines = family.references.map((name, index) => {
    const [colour, , shape] = BOUNDARIES[index % BOUNDARIES.length], item = legendItem(`Boundary of ${name}`, colour, shape);
    const onchange = () => {
      references.delete(index) || references.add(index);
      redraw();
    };
    return make("li", {}, make("label", {}, make("input", { type: "checkbox", checked: references.has(index), onchange }), ...item.childNodes));
  });
  const isAlways = (index, crashes) => family.cases.every((each) => each.referenceCrashes[index] === crashes);
  const isMarked = (kind) => kind.isMarked || family.cases.some((each) => each.preventable && kindOf(each) === kind);
  return [
    ...cells.map((kind) => legendItem(kind.label, colourOfKind(kind), isMarked(kind) ? "marked" : "")),
    ...(family.boundary.length ? [legendItem("The policy's boundary, found between the cases", "var(--text)", "upright")] : []),
    ...lines.filter((_, index) => !isAlways(index, true) && !isAlways(index, false)),
    ...[[false, "No crash in any case"], [true, "A crash in every case"]].flatMap(([crashes, words]) => {
      const names = family.references.filter((_, index) => isAlways(index, crashes));
      return names.length ? [make("li", {}, `${words}: ${names.join(", ")}`)] : [];
    }),
  ];
}

/** Starts a family's map on the sheet with the most preventable failures. Returns a function that marks a case in it. */
function startMap(section) {
  const family = families.get(section.dataset.family), sheets = sheetsOf(family), references = new Set(family.references.keys());
  const [select, canvas, legend, status] = ["select", "canvas", ".legend", ".status"].map((each) => section.querySelector(each));
  const counts = sheets.map(({ cases }) => [cases.filter((each) => each.preventable).length, cases.filter((each) => !each.passed).length]);
  let chosen = null;
  const sheet = () => sheets[select.selectedIndex];
  const redraw = () => drawSheet(canvas, sheet(), references, chosen);
  const choose = (each) => {
    if (each === chosen) return;
    chosen = each;
    if (each) select.selectedIndex = sheets.indexOf(each.sheet);
    status.textContent = each ? storyOf(each) : "";
    redraw();
  };
  const caseUnder = (event) => layoutOf(sheet(), canvas.clientWidth).caseAt(event.offsetX, event.offsetY) ?? null;
  select.append(...sheets.map(({ title }, index) => new Option(`${capitalised(title || "all")}: ${counts[index][0]} preventable`)));
  select.selectedIndex = counts.indexOf(counts.toSorted((a, b) => b[0] - a[0] || b[1] - a[1])[0]);
  select.hidden = !family.axes.fixed.length;
  select.onchange = () => {
    chosen = undefined;
    choose(null);
  };
  canvas.onmousemove = (event) => choose(caseUnder(event));
  canvas.onclick = (event) => play(linkOf(caseUnder(event)));
  canvas.onfocus = () => choose(chosen ?? sheet().cases[0]);
  canvas.onkeydown = (event) => {
    const from = chosen ?? sheet().cases[0], move = MOVES[event.key];
    if (event.altKey || event.metaKey || (!move && event.key !== "Enter")) return;
    event.preventDefault();
    if (move) choose(sheet().at(from.column + move[0], from.row + move[1]) ?? from);
    else play(linkOf(from));
  };
  const restyle = () => {
    legend.replaceChildren(...legendOf(family, references, redraw));
    redraw();
  };
  onRestyle(restyle);
  restyle();
  return choose;
}

const markers = new Map([...document.querySelectorAll(".map")].map((section) => [section.dataset.family, startMap(section)]));
if (byId("worst")) {
  const worst = caseOf(byId("worst").hash);
  byId("worst-story").textContent = storyOf(worst);
  byId("worst-command").append(commandLine(commandOf(worst)));
  drawStill(byId("worst-still"), () => filmOf(worst));
}
startPlayer((link) => caseOf(link) && entryOf(caseOf(link)), (link) => markers.get(caseOf(link).family.name)(caseOf(link)));
