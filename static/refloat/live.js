// Keeps the page current. It tells the server what it shows, and the server sends what differs.
// htmx's socket extension is not used: it reconnects neither after a clean close nor when a link goes silent.

import { wordTimes } from "./times.js";

const SILENCE_MS = 12_000; // two missed heartbeats
const LONGEST_PAUSE_MS = 5_000;
const ON_CLOSE = { 4401: signInUnlessRenewed, 4403: () => location.reload() }; // signed out; lost a role

const offline = document.getElementById("offline");
let socket = null;
let heardAt = Date.now();
let openedAt = 0;
let failures = 0;
let retry = 0;
let isApplying = false;

// The graph registers how to redraw itself.
export const hooks = { redraw: async () => {} };

export function report() {
  if (socket?.readyState !== WebSocket.OPEN || isApplying) return;
  const regions = Object.fromEntries([...document.querySelectorAll("[data-live]")].map((e) => [e.id, e.dataset.live]));
  const graph = document.getElementById("scene")?.dataset.digest ?? "";
  socket.send(JSON.stringify({ page: location.pathname + location.search, regions, graph }));
}

export function setQuery(change) {
  const url = new URL(location);
  change(url.searchParams);
  history.replaceState(null, "", url);
  // The other tabs of a workflow keep the selected step.
  url.searchParams.delete("page");
  for (const link of document.querySelectorAll("a[data-tab]")) {
    url.searchParams.set("tab", link.dataset.tab);
    link.href = url;
  }
}

export function parse(html) {
  const holder = document.createElement("template");
  holder.innerHTML = html;
  return holder.content;
}

export function replace(fresh) {
  const old = document.getElementById(fresh.id);
  if (!old) return;
  const focused = old.contains(document.activeElement) ? document.activeElement.id : "";
  const menus = [...old.querySelectorAll("details")].map((each) => each.open);
  const ticks = [...old.querySelectorAll("input:checked")].map((each) => each.id);
  old.replaceWith(fresh);
  fresh.querySelectorAll("details").forEach((each, index) => (each.open = menus[index] ?? each.open));
  fresh.querySelectorAll("input[type=checkbox]").forEach((each) => (each.checked = ticks.includes(each.id)));
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

async function apply(update) {
  if (update.reload) await refetch();
  for (const template of [...parse(update.html ?? "").children]) replace(template.content.firstElementChild);
  if (update.graph && document.getElementById("scene").dataset.digest === update.was) {
    // Outside an <svg>, a <g> would be parsed as HTML and draw nothing.
    [...parse(`<svg>${update.svg ?? ""}</svg>`).firstChild.children].forEach(replace);
    document.getElementById("scene").dataset.digest = update.graph;
  }
  if (update.redraw) await hooks.redraw();
  if (Object.keys(update).length) document.dispatchEvent(new Event("refloat:drawn"));
}

export async function refetch() {
  const response = await fetch(location.href);
  if (!response.ok) throw new Error(`the page answered ${response.status}`);
  parse(await response.text()).querySelectorAll("[data-live]").forEach(replace);
  document.dispatchEvent(new Event("refloat:drawn"));
}

function connect() {
  clearTimeout(retry);
  const url = new URL(document.body.dataset.socket, location);
  url.protocol = url.protocol.replace("http", "ws");
  openedAt = Date.now();
  socket = new WebSocket(url);
  socket.onopen = report;
  socket.onclose = (event) => (ON_CLOSE[event.code] ?? drop)();
  socket.onmessage = async (event) => {
    isApplying = true;
    try {
      await apply(JSON.parse(event.data));
    } catch {
      return drop();
    } finally {
      isApplying = false;
    }
    [heardAt, failures] = [Date.now(), 0];
    showOffline(false);
    report();
  };
}

function showOffline(isOffline) {
  offline.hidden = !isOffline;
  document.body.classList.toggle("stale", isOffline || Boolean(document.querySelector("#freshness .is-stale")));
}

function drop() {
  if (!socket) return;
  socket.onopen = socket.onclose = socket.onmessage = null;
  socket.close();
  socket = null;
  // One quick reconnect is routine behind a proxy, and not worth a banner.
  if (failures || Date.now() - heardAt > SILENCE_MS) {
    offline.querySelector("time").dateTime = new Date(heardAt).toISOString();
    wordTimes();
    showOffline(true);
    // A refused socket does not say why; a request does.
    fetch(document.body.dataset.socket, { redirect: "manual" }).then(
      (response) => (response.type === "opaqueredirect" || [401, 403].includes(response.status)) && location.reload(),
      () => {},
    );
  }
  retry = setTimeout(connect, Math.min(LONGEST_PAUSE_MS, 200 * 2 ** failures++) * (0.5 + Math.random() / 2));
}

// A new password replaces the session, and the socket hears of that before the tab has the new cookie.
async function signInUnlessRenewed() {
  while (document.querySelector("dialog[aria-busy=true]")) await new Promise((done) => setTimeout(done, 100));
  const response = await fetch(document.body.dataset.socket, { redirect: "manual" }).catch(() => null);
  if (response?.type !== "opaqueredirect") return drop();
  location.assign(`${document.body.dataset.signIn}?next=${encodeURIComponent(location.pathname + location.search)}`);
}

// By the clock and not by a timeout, so that waking from sleep counts as silence.
setInterval(() => Date.now() - Math.max(heardAt, openedAt) > SILENCE_MS && !isApplying && drop(), 1000);
addEventListener("online", () => socket || connect());
connect();
