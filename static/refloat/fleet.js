// Refreshes the Fleet page. Only sections that differ are replaced, so that reading and copying are not disturbed.

import { wordTimes } from "./times.js";

const PAUSE_MS = 6_000;

const fleet = document.getElementById("fleet");
const fault = document.getElementById("fleet-fault");
const shown = new Map();

function replace(old, fresh) {
  const twin = (element) => document.getElementById(element.id);
  const opened = [...old.querySelectorAll("details[open]")];
  const scrolled = [...old.querySelectorAll(".waits")].map((each) => [each, each.scrollLeft]);
  old.replaceWith(fresh);
  for (const each of opened) twin(each)?.setAttribute("open", "");
  for (const [each, left] of scrolled) twin(each)?.scrollTo({ left });
}

function show(sections) {
  if (!shown.size) fleet.replaceChildren();
  for (const section of sections) {
    const [old, html] = [document.getElementById(section.id), section.outerHTML];
    if (!old) fleet.append(section);
    else if (shown.get(section.id) !== html) replace(old, section);
    shown.set(section.id, html);
  }
  wordTimes();
}

function fail(...why) {
  if (!shown.size) fleet.replaceChildren();
  fault.replaceChildren(...why, shown.size ? " What is below is from before." : "", " Trying again.");
  fault.hidden = false;
}

async function refresh() {
  const answer = await fetch(fleet.dataset.source).catch(() => null);
  const html = answer?.ok && !answer.redirected && (await answer.text().catch(() => ""));
  if (!html) return fail("Refloat did not answer.");
  const holder = Object.assign(document.createElement("template"), { innerHTML: html });
  const problem = holder.content.querySelector("[data-fault]");
  if (problem) return fail(...problem.childNodes);
  fault.hidden = true;
  show([...holder.content.children]);
}

async function keepFresh() {
  if (!document.hidden || !shown.size) await refresh();
  fleet.removeAttribute("aria-busy");
  setTimeout(keepFresh, PAUSE_MS);
}

fleet.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  const manifest = target.closest("details").querySelector("pre");
  getSelection().selectAllChildren(manifest); // all that can be done over plain HTTP, where there is no clipboard
  const isCopied = await navigator.clipboard?.writeText(`${manifest.textContent}\n`).then(() => true, () => false);
  target.textContent = isCopied ? "Copied" : "Selected: now copy it";
});

keepFresh();
