// Links marked data-dialog open in the dialog. Without scripts they are ordinary pages.

import { refetch } from "./live.js";

const TOAST_MS = 6000;
const dialog = document.getElementById("dialog");
const toast = document.getElementById("toast");
let opener = null;
let hiding = 0;

const isBusy = () => dialog.ariaBusy === "true";

function say(text) {
  dialog.innerHTML = `<div class="preview"><h2 id="dialog-title"></h2>
    <footer><button type="button" class="button" data-close>Close</button></footer></div>`;
  dialog.querySelector("h2").textContent = text;
}

// A form stays as it was filled in, so that it can be sent again.
function fail(text) {
  const header = dialog.querySelector("form header");
  if (!header) return say(text);
  dialog.querySelector("[role=alert]")?.remove();
  header.after(Object.assign(document.createElement("p"), { className: "notice bad", role: "alert", textContent: text }));
  header.scrollIntoView();
}

// What has been sent cannot be called back, so nothing may look as if it cancelled it.
function setBusy(busy) {
  dialog.ariaBusy = String(busy);
  for (const button of dialog.querySelectorAll("footer .button")) button.ariaDisabled = busy ? "true" : null;
}

export function openDialog(url) {
  say("Reading…");
  if (!dialog.open) dialog.showModal();
  htmx.ajax("GET", url, { source: dialog, target: dialog });
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-dialog]");
  if (isBusy() && dialog.contains(event.target)) {
    event.preventDefault();
  } else if (link && window.htmx && !event.metaKey && !event.ctrlKey) {
    event.preventDefault();
    if (!dialog.open) opener = link.closest(".menu")?.querySelector("summary") ?? link;
    openDialog(link.href);
  } else if (event.target.closest("dialog [data-close]")) {
    event.preventDefault();
    event.target.closest("dialog").close();
  }
});

dialog.addEventListener("htmx:beforeRequest", ({ detail }) => detail.requestConfig.verb === "post" && setBusy(true));
dialog.addEventListener("htmx:beforeOnLoad", () => setBusy(false));
dialog.addEventListener("cancel", (event) => isBusy() && event.preventDefault());
document.addEventListener("keydown", (event) => isBusy() && event.key === "Escape" && event.preventDefault());
dialog.addEventListener("close", () => {
  htmx.trigger(dialog, "htmx:abort");
  // A menu has shut on the link that had the focus.
  (opener?.isConnected ? opener : document.getElementById(opener?.id))?.focus({ preventScroll: true });
});
dialog.addEventListener("changed", ({ detail: { text } }) => {
  if (!("follows" in document.body.dataset)) refetch().catch(() => {});
  if (!text) return;
  dialog.close();
  toast.textContent = text;
  clearTimeout(hiding);
  hiding = setTimeout(() => toast.replaceChildren(), TOAST_MS);
});
// Never the button that acts: a key still held from opening the dialog must not submit it.
dialog.addEventListener("htmx:afterSwap", () => {
  const asked = dialog.querySelector(".go") ? "[id^=change-]" : ".inputs [required]";
  const wanted = dialog.querySelector(asked);
  (wanted ?? dialog.querySelector("[data-close]"))?.focus({ preventScroll: true });
  if (wanted?.closest(".inputs")) wanted.select?.();
});
// Once a parameter is edited, the preview is no longer of what would run.
document.addEventListener("input", ({ target }) => {
  const form = target.closest(".inputs")?.closest("form");
  form?.parentElement.querySelector(".go")?.setAttribute("disabled", "");
  form?.elements.preview?.classList.add("primary");
});
document.addEventListener("keydown", (event) => {
  const preview = event.key === "Enter" && event.target.matches?.(".inputs input") && event.target.form.elements.preview;
  if (!preview) return;
  event.preventDefault();
  preview.click();
});
// A large graph opens on the first step that runs again.
dialog.addEventListener("htmx:afterSwap", () => {
  const frame = dialog.querySelector(".rerun");
  const mark = frame?.querySelector(".again")?.getBoundingClientRect();
  if (!mark) return;
  const { x, y, width, height } = frame.getBoundingClientRect();
  frame.scrollBy(mark.x - x - width / 3, mark.y - y - height / 3);
});
// A refusal comes as the dialog again, with its reason.
dialog.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (detail.xhr.status === 403 && detail.serverResponse.startsWith("<form")) [detail.shouldSwap, detail.isError] = [true, false];
});
dialog.addEventListener("htmx:sendError", () => {
  setBusy(false);
  fail("Refloat did not answer. It is safe to send this again: it is carried out only once.");
});
dialog.addEventListener("htmx:responseError", ({ detail: { xhr } }) =>
  fail(xhr.status === 503 ? "Refloat cannot use its database, and changes nothing meanwhile." : `Refloat answered with error ${xhr.status}. Try again, or reload the page.`),
);
