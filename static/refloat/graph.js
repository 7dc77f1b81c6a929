// The graph is drawn by the server. This moves around in it, and keeps the selection and the folds in the URL.

import { mountFind } from "./find.js";
import { hooks, parse, report, setQuery } from "./live.js";
import { Viewport } from "./viewport.js";

const READABLE = 0.9;
const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

let canvas, view;
const scene = () => document.getElementById("scene");
const boxOf = (id) => scene().querySelector(`[data-node="${CSS.escape(id)}"]`);
const selectedId = () => new URLSearchParams(location.search).get("node") || scene().dataset.focus;
const whole = () => ({ width: +scene().dataset.width || 1, height: +scene().dataset.height || 1 });
let latestRequest = 0;

// A pasted dump is not stored, so its form goes along with every question, as it was when it was judged.
export const pasted = { form: null };

async function ask(part, more = {}) {
  const { url, form } = document.getElementById("graph").dataset;
  const query = new URLSearchParams([...new URLSearchParams(location.search), ...Object.entries({ part, ...more })]);
  const response = await fetch(`${url}?${query}`, form && { method: "POST", body: pasted.form ?? new FormData(document.getElementById(form)) });
  if (!response.ok || response.redirected) throw new Error(`the graph answered ${response.status}`);
  return parse(await response.text());
}

function rectangle(box) {
  const [x, y] = box.getAttribute("transform").match(/-?\d+/g).map(Number);
  const rect = box.querySelector("rect");
  return { x, y, width: +rect.getAttribute("width"), height: +rect.getAttribute("height") };
}

function markSelection() {
  scene().querySelector(".selected")?.classList.remove("selected");
  const box = boxOf(selectedId());
  box?.classList.add("selected");
  if (box) canvas.setAttribute("aria-activedescendant", box.id);
  else canvas.removeAttribute("aria-activedescendant");
}

function select(id) {
  setQuery((query) => query.set("node", id));
  markSelection();
  report();
  document.dispatchEvent(new CustomEvent("refloat:selected", { detail: id }));
  if (document.getElementById("graph").dataset.form) {
    ask("node")
      .catch(() => "Refloat did not answer.")
      .then((panel) => id === selectedId() && document.getElementById("node")?.replaceChildren(panel));
  }
}

// Fetch the whole picture, and hold one box still on the screen so that the reader keeps their place.
async function redraw(anchorId = selectedId()) {
  const request = ++latestRequest;
  const fresh = (await ask("scene")).querySelector("#scene");
  if (request !== latestRequest || !fresh) return;
  const wasEmpty = !scene().firstChild;
  const before = boxOf(anchorId) && rectangle(boxOf(anchorId));
  scene().replaceWith(fresh);
  const after = boxOf(anchorId) && rectangle(boxOf(anchorId));
  if (before && after) view.pan((before.x - after.x) * view.scale, (before.y - after.y) * view.scale);
  if (wasEmpty) open();
  markSelection();
}

async function toggle(box) {
  const id = box.dataset.node;
  const [add, remove] = box.dataset.fold === "open" ? ["shut", "open"] : ["open", "shut"];
  setQuery((query) => {
    query.delete(remove, id);
    query.append(add, id);
  });
  await redraw(id);
  select(id);
  if (boxOf(id)) view.reveal(rectangle(boxOf(id)), Infinity);
}

async function goTo(id) {
  if (!boxOf(id)) {
    setQuery((query) => {
      query.delete("shut");
      if (!query.has("open", id)) query.append("open", id);
    });
    await redraw();
  }
  select(id);
  if (view.scale < READABLE) view.zoom(1 / view.scale);
  if (boxOf(id)) view.reveal(rectangle(boxOf(id)));
}

// The nearest box that lies mostly in that direction. A frame counts as its header.
function neighbour(from, [right, down]) {
  const middle = (box) => {
    const { x, y, width, height } = rectangle(box);
    return box.dataset.fold ? [x + 88, y + Math.min(height, 44) / 2] : [x + width / 2, y + height / 2];
  };
  const [x, y] = middle(from);
  let [best, nearest] = [null, Infinity];
  for (const box of scene().querySelectorAll(".box")) {
    const [otherX, otherY] = middle(box);
    const ahead = (otherX - x) * right + (otherY - y) * down;
    const aside = Math.abs((otherX - x) * down + (otherY - y) * right);
    if (ahead > 15 && ahead + 3 * aside < nearest) [best, nearest] = [box, ahead + 3 * aside];
  }
  return best;
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const box = boxOf(selectedId());
  if (event.key in DIRECTIONS) {
    const next = box ? neighbour(box, DIRECTIONS[event.key]) : scene().querySelector(".box");
    if (next) goTo(next.dataset.node);
  } else if (event.key === "Enter" || event.key === " ") {
    if (box?.dataset.fold) toggle(box);
  } else if (event.key === "+" || event.key === "=") view.zoom(1.25);
  else if (event.key === "-") view.zoom(0.8);
  else if (event.key === "0") view.fit(whole());
  else return;
  event.preventDefault();
}

function open() {
  document.getElementById("graph-empty").hidden = Boolean(scene().firstChild);
  view.fit(whole(), READABLE);
  // The first selection goes in the URL too, so that it stays when the run moves on.
  if (selectedId()) goTo(selectedId());
}

export function mountGraph() {
  if (!(canvas = document.getElementById("canvas"))) return;
  view = new Viewport(canvas, document.getElementById("viewport"));
  hooks.redraw = redraw;
  open();
  mountFind((find, matches) => ask("matches", { find, matches }));
  canvas.addEventListener("keydown", onKey);
  canvas.addEventListener("click", (event) => {
    const box = event.target.closest(".box");
    if (!box || view.wasDragged) return;
    // The second click of a double click on the arrow would undo the first.
    if (event.target.closest(".fold") ? event.detail < 2 : event.detail === 2 && box.dataset.fold) toggle(box);
    else {
      select(box.dataset.node);
      // On a phone the panel is below the graph.
      if (matchMedia("(max-width: 800px)").matches) canvas.scrollIntoView({ block: "start" });
    }
  });
}

document.addEventListener("refloat:drawn", () => canvas && markSelection());
document.addEventListener("click", (event) => {
  const { zoom, select: id } = event.target.closest("[data-zoom], [data-select]")?.dataset ?? {};
  if (zoom === "fit") view.fit(whole());
  else if (zoom) view.zoom(+zoom);
  if (id && canvas) {
    event.preventDefault();
    goTo(id).then(() => canvas.focus({ preventScroll: true }));
  }
});
mountGraph();
