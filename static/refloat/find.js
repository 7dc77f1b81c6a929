// The graph's "Find a step" box. `search` gives the matches as buttons, which the graph acts on.

export function mountFind(search) {
  const [input, matches] = [document.getElementById("find"), document.getElementById("matches")];
  let pending = Promise.resolve();

  async function update(page = 1) {
    const text = input.value.trim();
    const found = text ? await search(text, page).catch(() => "Refloat did not answer.") : "";
    if (text === input.value.trim()) matches.replaceChildren(found);
  }

  function close() {
    input.value = "";
    matches.replaceChildren();
  }

  input.addEventListener("input", () => (pending = update()));
  matches.addEventListener("click", ({ target }) => {
    const { more, select } = target.closest("button")?.dataset ?? {};
    if (more) update(new URLSearchParams(more).get("matches")).then(() => input.focus());
    else if (select) setTimeout(close);
  });
  input.parentElement.addEventListener("keydown", async (event) => {
    const stops = [input, ...matches.querySelectorAll("button")];
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (by) {
      event.preventDefault();
      stops[stops.indexOf(event.target) + by]?.focus();
    } else if (event.key === "Escape") {
      close();
      document.getElementById("canvas").focus();
    } else if (event.key === "Enter" && event.target === input) {
      await pending;
      matches.querySelector("button")?.click();
    }
  });
}
