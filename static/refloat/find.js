// The graph's "Find a step" box. `search` gives the matches as buttons, which the graph acts on.

export function mountFind(search) {
  const [input, matches] = [document.getElementById("find"), document.getElementById("matches")];
  let pending = Promise.resolve();

  async function update() {
    const text = input.value.trim();
    const found = text ? await search(text) : "";
    if (text === input.value.trim()) matches.replaceChildren(found);
  }

  function close() {
    input.value = "";
    matches.replaceChildren();
  }

  input.addEventListener("input", () => (pending = update()));
  matches.addEventListener("click", (event) => event.target.closest("button") && setTimeout(close));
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
