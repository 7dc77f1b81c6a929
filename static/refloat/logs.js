// The Logs tab's reader, and the polling of events.

const SILENCE_MS = 16_000; // three missed heartbeats
const MOST_MATCHES = 5000;
const SEARCH_DELAY_MS = 150;
const RETRY_MS = { waiting: 2000, unreachable: 5000, lost: 2000 };
const WORDS = { open: "Live", ended: "Ended", kept: "Kept", waiting: "Waiting", unreachable: "Trying again…", lost: "Reconnecting…" };
const REPLACED = "This pod has been replaced. Reload the page for the new one's log.";

const part = (name) => document.getElementById(`log-${name}`);
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const setText = (element, text) => element.textContent === text || (element.textContent = text);

class Reader {
  constructor(root) {
    Object.assign(this, { root, box: part("lines"), follow: part("follow"), size: 0, pattern: null, current: null, top: 0 });
    this.marks = this.box.getElementsByTagName("mark");
    part("search").addEventListener("input", () => {
      clearTimeout(this.typing);
      this.typing = setTimeout(() => this.search(), SEARCH_DELAY_MS);
    });
    part("search").addEventListener("keydown", (event) => event.key === "Enter" && this.step(event.shiftKey ? -1 : 1));
    for (const button of root.querySelectorAll("[data-step]")) button.addEventListener("click", () => this.step(+button.dataset.step));
    root.addEventListener("change", () => this.keepUp());
    this.box.addEventListener("scroll", () => {
      const { scrollTop, scrollHeight, clientHeight } = this.box;
      if (scrollTop < this.top && scrollHeight - scrollTop - clientHeight > 8) this.follow.checked = false;
      this.top = scrollTop;
    });
  }

  add(lines) {
    const { box, root } = this;
    for (const [stamp, text] of lines) {
      const line = document.createElement("div");
      line.dataset.time = stamp.replace(/\.\d+/, "").replace("T", " ");
      box.append(line);
      this.write(line, text);
      this.size += text.length;
    }
    let extra = box.childElementCount - root.dataset.mostLines;
    while (extra-- > 0 || this.size > root.dataset.mostMegabytes * 1e6) {
      this.size -= box.firstChild.textContent.length;
      box.firstChild.remove();
      this.hasDropped = true;
    }
    const count = box.childElementCount;
    const isCut = this.hasDropped || count >= root.dataset.mostLines;
    setText(part("count"), `${isCut ? "the last " : ""}${count.toLocaleString("en")} line${count === 1 ? "" : "s"}`);
    this.tally();
    this.frame ||= requestAnimationFrame(() => this.keepUp());
  }

  keepUp() {
    this.frame = 0;
    if (!this.follow.checked) return;
    this.box.scrollTop = this.box.scrollHeight;
    this.top = this.box.scrollTop;
  }

  write(line, text) {
    const room = this.pattern ? MOST_MATCHES - this.marks.length : 0;
    const pieces = room > 0 ? text.split(this.pattern) : [text];
    const mark = (piece) => Object.assign(document.createElement("mark"), { textContent: piece });
    if (pieces.length === 1 && line.firstChild && !line.firstElementChild) return;
    line.replaceChildren(...pieces.map((piece, index) => (index % 2 && index < 2 * room ? mark(piece) : piece)));
  }

  // The newest match comes first, since a log's end is where it went wrong.
  search() {
    this.typing = 0;
    const wanted = part("search").value;
    const lines = [...this.box.children].reverse();
    this.pattern = this.current = null;
    for (const line of lines) this.write(line, line.textContent);
    this.pattern = wanted ? new RegExp(`(${wanted.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i") : null;
    for (const line of lines) this.write(line, line.textContent);
    this.step(-1);
  }

  step(by) {
    if (this.typing) return clearTimeout(this.typing), this.search();
    const marks = [...this.marks];
    const index = marks.indexOf(this.current);
    this.current?.classList.remove("current");
    this.current = marks.at(index < 0 ? Math.min(by, 0) : (index + by) % marks.length) ?? null;
    if (this.current) {
      this.follow.checked = false;
      this.current.classList.add("current");
      const [mark, box] = [this.current, this.box].map((each) => each.getBoundingClientRect());
      this.box.scrollBy(mark.left - box.left - box.width / 2, mark.top - box.top - box.height / 2);
    }
    this.tally();
  }

  tally() {
    const marks = [...this.marks];
    const [place, total] = [marks.indexOf(this.current) + 1, `${marks.length}${marks.length >= MOST_MATCHES ? "+" : ""}`];
    setText(part("matches"), !this.pattern ? "" : !marks.length ? "No match" : place ? `${place} of ${total}` : `${total} found`);
  }

  show(state, notice = "") {
    this.root.dataset.state = state;
    setText(part("state"), WORDS[state] ?? "Not available");
    // The server's own template, in which every value is escaped.
    if (notice !== this.notice) part("notice").innerHTML = this.notice = notice;
  }
}

// Not EventSource, which notices neither a silent link nor why it was refused.
async function* messages(url) {
  const abort = new AbortController();
  let heardAt = Date.now();
  const watchdog = setInterval(() => Date.now() - heardAt > SILENCE_MS && abort.abort(), 1000);
  // A browser allows six connections to a host, and hidden tabs would use them up.
  document.addEventListener("visibilitychange", () => abort.abort(), { signal: abort.signal });
  try {
    const response = await fetch(url, { signal: abort.signal, redirect: "error" });
    if (response.status === 404) return yield { state: "gone", notice: `<p>${REPLACED}</p>` };
    if (!response.ok) throw new Error(`the log answered ${response.status}`);
    const body = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", chunk; !(chunk = await body.read()).done; ) {
      const whole = (rest + chunk.value).split("\n\n");
      [rest, heardAt] = [whole.pop(), Date.now()];
      for (const each of whole) yield JSON.parse(each.slice("data: ".length));
    }
  } finally {
    clearInterval(watchdog);
    abort.abort();
  }
}

async function read(root) {
  const reader = new Reader(root);
  for (let cursor = ""; root.isConnected; ) {
    while (document.hidden) await new Promise((shown) => document.addEventListener("visibilitychange", shown, { once: true }));
    const before = cursor;
    let state = "lost";
    try {
      for await (const message of messages(`${root.dataset.stream}?after=${encodeURIComponent(cursor)}`)) {
        if (message.lines?.length) reader.add(message.lines);
        cursor = message.cursor ?? cursor;
        if (message.state) reader.show((state = message.state), message.notice);
      }
    } catch {
      // One cut is routine behind a proxy. The next try tells whether it was more.
    }
    if (state === "lost") reader.show(state);
    else if (state !== "open" && !(state in RETRY_MS)) return;
    await pause(RETRY_MS[state] ?? (cursor === before ? 1000 : 100));
  }
}

document.addEventListener("htmx:load", ({ target }) => {
  const chosen = target.querySelector("#log-steps [aria-current]");
  if (chosen) part("steps").scrollTop = chosen.offsetTop - part("steps").offsetTop - part("steps").clientHeight / 2;
  const root = document.getElementById("log");
  if (!root || !target.contains(root) || root.dataset.state) return;
  root.dataset.state = "connecting";
  read(root);
});

// Polls rest in a hidden tab, and an unchanged answer leaves the reader's selection alone.
const answers = new WeakMap();
document.addEventListener("htmx:beforeRequest", (event) => {
  const { elt } = event.detail;
  if (elt.matches("[data-polls]") && document.hidden && answers.has(elt)) event.preventDefault();
});
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const source = detail.requestConfig.elt;
  if (!source.matches("[data-polls]") || !detail.shouldSwap) return;
  detail.shouldSwap = answers.get(source) !== detail.serverResponse;
  answers.set(source, detail.serverResponse);
});

const nodeEvents = document.getElementById("node-events");
const selectedNode = () => new URLSearchParams(location.search).get("node") ?? "";
let shownNode = selectedNode();
nodeEvents?.addEventListener("htmx:configRequest", ({ detail }) => (detail.parameters.node = selectedNode()));
// Folding changes the selection too, and says so only by drawing.
for (const name of nodeEvents ? ["refloat:selected", "refloat:drawn"] : []) {
  document.addEventListener(name, () => {
    if (shownNode === selectedNode()) return;
    shownNode = selectedNode();
    answers.delete(nodeEvents);
    nodeEvents.replaceChildren();
    for (const event of ["htmx:abort", "chosen"]) nodeEvents.dispatchEvent(new CustomEvent(event, { bubbles: true, detail: { elt: nodeEvents } }));
  });
}
