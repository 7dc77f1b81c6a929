// The list of workflows: filters apply as they are typed, and rows move only while nobody is pointing at them.

import { parse, report } from "./live.js";

const TYPING_MS = 250;
const QUIET_MS = 1000;
const filters = document.getElementById("filters");
let bulkChoices = []; // kept while a filter matches nothing, and the bar is away
let typing = 0;
let latestRequest = 0;

const isInUse = () =>
  document.querySelector("#listing:hover, #listing:focus-within, #results input:checked, #listing details[open], dialog[open]") ||
  // Nothing hovers under a finger, so there the list moves only when asked to.
  matchMedia("(hover: none)").matches;

async function refresh({ unasked = false } = {}) {
  const request = ++latestRequest;
  // A failure needs no word here: the socket's banner says when Refloat is out of reach.
  const response = await fetch(location.href).catch(() => null);
  if (!response) return;
  if (response.redirected) return location.reload();
  const fresh = parse(await response.text());
  if (request !== latestRequest || !fresh.getElementById("listing") || (unasked && isInUse())) return;
  const ticked = [...document.querySelectorAll("#results tbody :checked")].map((box) => box.id);
  const chosen = [...document.querySelectorAll("#bulk select")];
  if (chosen.length) bulkChoices = chosen.map((select) => select.value);
  fresh.querySelectorAll("#bulk select").forEach((select, index) => (select.value = bulkChoices[index] ?? select.value));
  document.getElementById("listing").replaceWith(fresh.getElementById("listing"));
  for (const id of ticked) Object.assign(document.getElementById(id) ?? {}, { checked: true });
  for (const about of fresh.querySelectorAll("#filters [id^=about-]")) {
    const field = filters.elements[about.id.replace("about-", "")];
    field.setAttribute("aria-invalid", about.children.length > 0);
    field.setAttribute("aria-describedby", about.id);
    document.getElementById(about.id).replaceChildren(...about.children);
  }
  document.dispatchEvent(new Event("refloat:drawn"));
  report();
}

function applyFilters() {
  clearTimeout(typing);
  const query = new URLSearchParams([...new FormData(filters)].filter(([, value]) => value.trim()));
  history.replaceState(null, "", location.pathname + (query.size ? `?${query}` : ""));
  refresh();
}

if (filters) {
  filters.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(applyFilters, TYPING_MS);
  });
  filters.addEventListener("submit", (event) => {
    event.preventDefault();
    applyFilters();
  });
  document.addEventListener("click", (event) => event.target.closest("[data-refresh]") && refresh());
  setInterval(() => {
    if (document.querySelector("[data-refresh]") && !document.hidden && !isInUse()) refresh({ unasked: true }).catch(() => {});
  }, QUIET_MS);
}
