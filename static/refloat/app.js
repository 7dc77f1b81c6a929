import "./dialog.js";
import "./keys.js";
import "./live.js";
import "./preferences.js";
import "./times.js";

// A menu closes on a click anywhere else, on a choice, and on Escape.
function closeMenus(except) {
  for (const menu of document.querySelectorAll(".menu[open]")) if (menu !== except) menu.open = false;
}
document.addEventListener("click", (event) => closeMenus(event.target.closest(".menu :is(summary, label)")?.closest(".menu")));
document.addEventListener("keydown", (event) => event.key === "Escape" && closeMenus());

// On a phone the tabs are below the first screen, so a chosen one would seem to have done nothing.
if (new URLSearchParams(location.search).has("tab") && matchMedia("(max-width: 800px)").matches) document.querySelector(".tabs")?.scrollIntoView();

// Tabs share what the server draws, so what is not for this reader is hidden here.
function hideWhatIsForOthers() {
  for (const element of document.querySelectorAll("[data-not-for]")) element.hidden = element.dataset.notFor === document.body.dataset.reader;
}
hideWhatIsForOthers();
document.addEventListener("refloat:drawn", hideWhatIsForOthers);
