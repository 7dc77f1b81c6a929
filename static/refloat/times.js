// The server sends instants. Their wording is done here, so that a page need not be redrawn as time passes.

export function length(seconds) {
  if (seconds < 60) return `${seconds} s`;
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return `${minutes} min`;
  if (minutes >= 48 * 60) return `${Math.floor(minutes / 1440)} days`;
  return `${Math.floor(minutes / 60)} h` + (minutes % 60 ? ` ${minutes % 60} min` : "");
}

let clock = null; // slow to make, and many pages need it only on hover

function exact(element) {
  const timeZone = document.documentElement.dataset.zone === "UTC" ? "UTC" : undefined;
  clock ??= new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long", hourCycle: "h23", timeZone });
  return clock.format(new Date(element.dateTime));
}

function wording(element) {
  const seconds = (Date.now() - new Date(element.dateTime)) / 1000;
  const passed = length(Math.max(0, Math.floor(seconds)));
  switch (element.dataset.style) {
    case "exact":
      return exact(element);
    case "for":
      return passed;
    case "until":
      return seconds < 0 ? `in ${length(Math.ceil(-seconds))}` : "any moment now";
    default:
      return seconds < 5 ? "just now" : `${passed} ago`;
  }
}

export function wordTimes() {
  for (const element of document.querySelectorAll("time[datetime]")) {
    const text = wording(element);
    if (element.textContent !== text) element.textContent = text;
  }
}

wordTimes();
setInterval(wordTimes, 1000);
document.addEventListener("refloat:drawn", wordTimes);
document.addEventListener("htmx:afterSwap", wordTimes);
document.addEventListener("pointerover", ({ target }) => target.matches?.("time[datetime]") && (target.title = exact(target)));
document.addEventListener("refloat:preferences", () => {
  clock = null;
  wordTimes();
});
