import "./bulk.js";
import "./dialog.js";
import "./graph.js";
import "./keys.js";
import "./list.js";
import "./live.js";
import "./logs.js";
import "./paste.js";
import "./preferences.js";
import "./timeline.js";
import "./times.js";

// A menu closes on a click anywhere else, on a choice, and on Escape.
function closeMenus(except) {
  for (const menu of document.querySelectorAll(".menu[open]")) if (menu !== except) menu.open = false;
}
document.addEventListener("click", (event) => closeMenus(event.target.closest(".menu :is(summary, label)")?.closest(".menu")));
document.addEventListener("keydown", (event) => event.key === "Escape" && closeMenus());
