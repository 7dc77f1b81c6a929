// The bar of bulk actions above the list. The list is redrawn under it, so nothing here holds on to an element.

const boxes = () => [...document.querySelectorAll('input[name="uid"][form="bulk"]')];

function show() {
  const [bar, all] = [document.getElementById("bulk"), document.getElementById("tick-all")];
  const ticked = boxes().filter((box) => box.checked).length;
  if (all) {
    all.checked = ticked > 0 && ticked === boxes().length;
    all.indeterminate = ticked > 0 && !all.checked;
  }
  if (!bar) return;
  const [scope, button] = [bar.elements.scope, bar.querySelector("button")];
  const label = ticked ? `on ${ticked} ticked row${ticked === 1 ? "" : "s"}` : "on ticked rows";
  if (scope.options[0].text !== label) scope.options[0].text = label;
  const isEmpty = scope.value === "ticked" && !ticked;
  button.setAttribute("aria-disabled", isEmpty);
  if (isEmpty) button.dataset.why = "Tick some rows, or choose all that match.";
  else delete button.dataset.why;
}

document.addEventListener("change", ({ target }) => {
  if (target.id === "tick-all") for (const box of boxes()) box.checked = target.checked;
  // Whoever ticks a row means those rows, and not everything.
  if (target.id === "tick-all" || target.name === "uid") {
    Object.assign(document.getElementById("bulk")?.elements.scope ?? {}, { value: "ticked" });
  }
  show();
});

document.addEventListener("submit", (event) => {
  if (event.target.id !== "bulk") return;
  const button = event.target.querySelector("button");
  if (button.dataset.why) event.preventDefault();
  else button.textContent = "Reading the cluster…";
});

document.addEventListener("refloat:drawn", show);
// Also after Back, when the browser has put the ticks and the button's words back.
addEventListener("pageshow", () => {
  Object.assign(document.querySelector("#bulk button") ?? {}, { textContent: "Preview" });
  show();
});
show();
