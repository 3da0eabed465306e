// What every script of a page uses. Text reaches the document only through `make`, and so never as markup.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const themeColour = (name) => getComputedStyle(document.body).getPropertyValue(name);

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Returns the values that `packing.pack` was given. */
function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

/** Returns a canvas's context in CSS pixels, with its width and height in those. */
function prepareCanvas(canvas, height = canvas.clientHeight) {
  const width = canvas.clientWidth, density = Math.max(devicePixelRatio, 2);
  Object.assign(canvas, { width: Math.round(density * width), height: Math.round(density * height) });
  const context = canvas.getContext("2d");
  context.scale(density, density);
  return { context, width, height };
}

/** Calls a function whenever pictures must be drawn again. */
function onRestyle(redraw) {
  addEventListener("resize", redraw);
  for (const query of ["(prefers-color-scheme: dark)", "print"]) matchMedia(query).addEventListener("change", redraw);
}

/** Returns a word as a shell must see it to take it as text. */
function quote(word) {
  if (/^[\w@+=:,./-]+$/.test(word)) return word;
  // Windows allows no double quote in a path, and its cmd knows no single ones.
  if (/^[A-Z]:\/[^"$`%!\\]*$/i.test(word)) return `"${word}"`;
  return `'${word.replaceAll("'", `'"'"'`)}'`;
}

/** Returns the folder that the page was opened from, or "." if it came from a server. */
function pageFolder() {
  if (location.protocol !== "file:") return ".";
  const encoded = new URL(".", location.href).pathname.replace(/[+&]/g, encodeURIComponent);
  // Unlike `decodeURIComponent`, this takes a lone "%".
  const path = new URLSearchParams(`path=${encoded}`).get("path").replace(/^\/(?=[A-Z]:\/)/i, "");
  return (location.host && `//${location.host}`) + (path.slice(0, -1) || "/");
}

/** Returns a command with a button that copies it. Lines break between its words. */
function commandLine(words) {
  const code = make("code", {}, ...words.flatMap((word) => [" ", make("span", {}, quote(word))]).slice(1));
  const text = code.textContent, button = make("button", { type: "button" }, "Copy");
  button.addEventListener("click", async () => {
    getSelection().selectAllChildren(code); // Where the clipboard is closed to pages, the keyboard can copy this.
    await navigator.clipboard?.writeText(text);
    if (navigator.clipboard) button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
  return make("div", { className: "command" }, code, button);
}

/** Returns a text in which no line breaks between a number and its unit. */
const withUnitsJoined = (text) => text.replace(/(\d) (?=(s|m|km|g)\b)/g, "$1\u00a0");

function legendItem(label, colour, shape = "") {
  const swatch = make("span", { className: `swatch ${shape}` });
  swatch.style.setProperty("--colour", colour);
  return make("li", {}, swatch, label);
}

addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("details:not([open])")) {
    details.open = true;
    addEventListener("afterprint", () => (details.open = false), { once: true });
  }
});
