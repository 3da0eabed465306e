// The table of all events. It holds one page of rows at a time, so that thousands stay quick.

const PAGE_SIZE = 25;
const COLUMNS = [
  { key: "id", title: "No.", isNumber: true, show: (event) => make("a", { href: linkOf(event), tabIndex: -1 }, `${event.id}`) },
  { key: "verdict", title: "Verdict", filters: true, order: (event) => data.verdicts.indexOf(event.verdict),
    show: ({ verdict }) => make("span", { className: `badge ${TONE_OF_VERDICT[verdict] ?? ""}` }, verdict) },
  { key: "situation", title: "Situation", filters: true },
  { key: "cause", title: "Cause", filters: true },
  { key: "impact", title: "Impact", isNumber: true, highestFirst: true, show: ({ impact }) => `${impact.toFixed(0)} km/h` },
  { key: "risk", title: "Injury risk", isNumber: true, highestFirst: true, label: "risk", show: ({ risk }) => `${(100 * risk).toFixed(2)}%` },
  { key: "road_user", title: "Road user", filters: true, label: "with" },
  { key: "adversary", title: "Adversary", filters: true, label: "adversary" },
  isComparison && { key: "policy", title: "Policy", filters: true, label: "policy" },
  isComparison && { key: "aimed_at", title: "Aimed at", filters: true, label: "aimed at" },
  { key: "scene_id", title: "Scene" },
].filter(Boolean);
const table = { listed: [], page: 0, column: COLUMNS[1], direction: 1, openedFromRow: false };
const collator = new Intl.Collator("en", { numeric: true });

/** Orders by the chosen column with empty cells last, and equal rows by their injury risk. */
function compareEvents(first, second) {
  const { column, direction } = table, [a, b] = [first, second].map(column.order ?? ((event) => event[column.key]));
  const order = a === null || b === null ? (a === null) - (b === null) : direction * (typeof a === "string" ? collator.compare(a, b) : a - b);
  return order || second.risk - first.risk || first.id - second.id;
}

function rowOf(event) {
  const cells = COLUMNS.map(({ key, isNumber, label, show = () => event[key] }) => {
    const cell = make("td", { className: isNumber ? `${key} number` : key }, ...(event[key] === null ? [] : [show(event)]));
    if (label) cell.dataset.label = label;
    return cell;
  });
  const row = make("tr", { tabIndex: -1 }, ...cells);
  row.dataset.event = event.id;
  return row;
}

function showPage(page) {
  const count = table.listed.length, first = page * PAGE_SIZE, rows = table.listed.slice(first, first + PAGE_SIZE).map(rowOf);
  const number = (value) => value.toLocaleString("en");
  table.page = page;
  if (count) rows[0].tabIndex = 0;
  byId("table").tBodies[0].replaceChildren(...rows);
  byId("shown").value = (count ? `${number(first + 1)}–${number(first + rows.length)} of ${number(count)}` : "No row matches")
    + (count < events.length ? `, filtered from ${number(events.length)}` : "");
  byId("clear").disabled = count === events.length;
  byId("earlier").disabled = page === 0;
  byId("later").disabled = first + PAGE_SIZE >= count;
}

function refresh() {
  const chosen = [...byId("filters").querySelectorAll("select")].filter((select) => select.value);
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const textOf = (event) => (event.text ??= COLUMNS.filter((each) => !each.isNumber).map(({ key }) => event[key]).join("\n").toLowerCase());
  const matches = (event) => chosen.every(({ name, value }) => event[name] === value)
    && words.every((word) => word === `${event.id}` || textOf(event).includes(word));
  table.listed = events.filter(matches).sort(compareEvents);
  COLUMNS.forEach((column, index) => {
    byId("table").rows[0].cells[index].ariaSort = column !== table.column ? null : table.direction > 0 ? "ascending" : "descending";
  });
  showPage(0);
}

function focusRow(place) {
  const index = clamp(place, 0, table.listed.length - 1), page = Math.floor(index / PAGE_SIZE);
  if (page !== table.page) showPage(page);
  const rows = [...byId("table").tBodies[0].rows];
  for (const row of rows) row.tabIndex = -1;
  Object.assign(rows[index % PAGE_SIZE], { tabIndex: 0 }).focus();
}

function playRow(row) {
  table.openedFromRow = true;
  play(linkOf(events[row.dataset.event]));
}

function onRowKey(event) {
  const row = event.target.closest("tr"), place = table.page * PAGE_SIZE + row.sectionRowIndex;
  const moves = { ArrowUp: -1, ArrowDown: 1, ArrowLeft: -PAGE_SIZE, ArrowRight: PAGE_SIZE, Home: -Infinity, End: Infinity };
  if (event.altKey || event.metaKey || (event.key !== "Enter" && !(event.key in moves))) return;
  event.preventDefault();
  if (event.key === "Enter") playRow(row);
  else focusRow(place + moves[event.key]);
}

/** Returns a header cell that sorts by its column. */
function headerOf(column) {
  const onclick = () => {
    Object.assign(table, { column, direction: column === table.column ? -table.direction : column.highestFirst ? -1 : 1 });
    refresh();
  };
  return make("th", { scope: "col", className: column.isNumber ? "number" : "" }, make("button", { type: "button", onclick }, column.title));
}

function filterOf({ key, title }) {
  const present = new Set(events.map((event) => event[key]));
  const values = key === "verdict" ? data.verdicts.filter((each) => present.has(each)) : [...present].filter(Boolean).sort(collator.compare);
  return make("label", {}, title, make("select", { name: key }, new Option("All", ""), ...values.map((value) => new Option(value, value))));
}

/** Sets the filters to some values, and clears the others. */
function filterBy(values) {
  byId("filters").reset();
  for (const select of byId("filters").querySelectorAll("select")) select.value = values[select.name] ?? "";
  refresh();
}

function startTable() {
  const [form, body] = [byId("filters"), byId("table").tBodies[0]];
  byId("table").rows[0].append(...COLUMNS.map(headerOf));
  form.append(...COLUMNS.filter((column) => column.filters).map(filterOf));
  form.addEventListener("input", refresh);
  form.addEventListener("submit", (event) => event.preventDefault());
  byId("search").addEventListener("keydown", (event) => {
    if (!["ArrowDown", "Enter"].includes(event.key) || !table.listed.length) return;
    event.preventDefault();
    focusRow(0);
  });
  byId("clear").onclick = () => filterBy({});
  byId("earlier").onclick = () => showPage(table.page - 1);
  byId("later").onclick = () => showPage(table.page + 1);
  body.addEventListener("keydown", onRowKey);
  body.addEventListener("click", (event) => {
    const row = event.target.closest("tr");
    if (!row || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    playRow(row);
  });
  for (const button of document.querySelectorAll("button[data-cause]")) {
    button.onclick = () => {
      filterBy({ ...button.dataset, policy: data.policies[0], aimed_at: data.policies[0] });
      focusRow(0);
      byId("events").scrollIntoView();
    };
  }
  refresh();
}

function returnToTable(link) {
  if (table.openedFromRow) focusRow(table.listed.indexOf(eventOf(link)));
  table.openedFromRow = false;
}

if (events.length) {
  startTable();
  startPlayer((link) => eventOf(link) && entryOf(eventOf(link), table.listed), returnToTable);
}
