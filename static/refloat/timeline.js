// While a run goes on, its timeline's scale follows the clock. A bar with no end reaches the right edge.

import { length } from "./times.js";

function rescale() {
  const table = document.querySelector(".timeline");
  if (!table) return;
  const { seconds, since } = table.dataset;
  const total = Math.max(+seconds, since ? Math.floor((Date.now() - new Date(since)) / 1000) : 0);
  for (const bar of table.querySelectorAll(".bar")) bar.setAttribute("viewBox", `0 0 ${total} 4`);
  const [, middle, end] = table.querySelector(".axis").children;
  middle.textContent = total > 3 ? length(Math.floor(total / 2)) : "";
  end.textContent = length(total);
}

rescale();
setInterval(rescale, 1000);
document.addEventListener("refloat:drawn", rescale);
