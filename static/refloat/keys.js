// Keyboard shortcuts. The dialog that lists them holds the links that `g` leads to.

const help = document.getElementById("shortcuts");
let previous = "";

function step(by) {
  const links = [...document.querySelectorAll("main a.run")];
  links[Math.max(0, links.indexOf(document.activeElement) + by)]?.focus();
}

const KEYS = {
  "/": () => (document.getElementById("id_q") ?? document.getElementById("search")).focus(),
  "?": () => help.showModal(),
  f: () => document.getElementById("find")?.focus(),
  j: () => step(1),
  k: () => step(-1),
};

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input:not([type=checkbox]), textarea, select");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  if (previous === "g") help.querySelector(`[data-key="${CSS.escape(event.key)}"]`)?.click();
  else if (Object.hasOwn(KEYS, event.key)) {
    event.preventDefault();
    KEYS[event.key]();
  }
  previous = previous === "g" ? "" : event.key;
});
document.querySelector("[data-shortcuts]").addEventListener("click", () => help.showModal());
