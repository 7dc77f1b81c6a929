// The page that inspects a dump: each answer brings a new graph.

import { mountGraph, pasted } from "./graph.js";
import { setQuery } from "./live.js";

const form = document.getElementById("dump");
const result = document.getElementById("result");

function fail(text) {
  result.replaceChildren(Object.assign(document.createElement("p"), { className: "notice bad", role: "alert", textContent: text }));
}

if (form) {
  const { text, file, at } = form.elements;
  // Only the newest input is judged.
  text.addEventListener("input", () => (file.value = ""));
  file.addEventListener("change", () => file.files.length && (text.value = ""));
  form.addEventListener("htmx:beforeRequest", () => {
    setQuery((query) => [...query.keys()].forEach((key) => query.delete(key)));
    pasted.form = new FormData(form);
  });
  result.addEventListener("click", ({ target }) => {
    if (!target.dataset.at) return;
    at.value = target.dataset.at;
    form.requestSubmit();
  });
  form.addEventListener("htmx:sendError", () => fail("The dump could not be sent. If its file has changed, choose it again."));
  form.addEventListener("htmx:responseError", ({ detail: { xhr } }) =>
    fail(xhr.status === 413 ? "This is over the limit of 20 MiB; run `refloat diagnose` on it instead." : `Refloat answered with error ${xhr.status}.`),
  );
  result.addEventListener("htmx:afterSwap", (event) => event.target === result && mountGraph());
  result.addEventListener("change", (event) => event.target.id === "chosen" && form.requestSubmit());
}
