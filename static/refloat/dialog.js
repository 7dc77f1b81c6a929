// Links marked data-dialog open in the dialog. Without scripts they are ordinary pages.

const dialog = document.getElementById("dialog");

function say(text) {
  dialog.innerHTML = `<div class="preview"><h2 id="dialog-title"></h2>
    <footer><button type="button" class="button" data-close>Close</button></footer></div>`;
  dialog.querySelector("h2").textContent = text;
}

export function openDialog(url) {
  say("Reading the cluster…");
  if (!dialog.open) dialog.showModal();
  htmx.ajax("GET", url, { source: dialog, target: dialog });
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-dialog]");
  if (link && window.htmx && !event.metaKey && !event.ctrlKey) {
    event.preventDefault();
    openDialog(link.href);
  } else if (event.target.closest("dialog [data-close]")) {
    event.preventDefault();
    event.target.closest("dialog").close();
  }
});

dialog.addEventListener("close", () => htmx.trigger(dialog, "htmx:abort"));
dialog.addEventListener("action-started", () => dialog.close());
// Never the button that acts: a key still held from opening the dialog must not submit it.
dialog.addEventListener("htmx:afterSwap", () => {
  const wanted = !dialog.querySelector(".go") && dialog.querySelector(".inputs [required]");
  (wanted || dialog.querySelector("[data-close]"))?.focus({ preventScroll: true });
  if (wanted) wanted.select?.();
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
dialog.addEventListener("htmx:sendError", () => say("Refloat did not answer. Check the audit log before you try again."));
dialog.addEventListener("htmx:responseError", ({ detail: { xhr } }) =>
  say(xhr.status === 503 ? "Refloat cannot use its database, and starts no action meanwhile." : `Refloat answered with error ${xhr.status}. Reload the page, and try again.`),
);
