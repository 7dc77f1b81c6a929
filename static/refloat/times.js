// The server sends instants. Their wording is done here, so that a page need not be redrawn as time passes.

export function length(seconds) {
  if (seconds < 60) return `${seconds} s`;
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return `${minutes} min`;
  if (minutes >= 48 * 60) return `${Math.floor(minutes / 1440)} days`;
  return `${Math.floor(minutes / 60)} h` + (minutes % 60 ? ` ${minutes % 60} min` : "");
}

let formats = {}; // slow to make, and many pages need one only on hover

function formatted(element, name, style, locale) {
  const timeZone = document.documentElement.dataset.zone === "UTC" ? "UTC" : undefined;
  formats[name] ??= new Intl.DateTimeFormat(locale, { ...style, hourCycle: "h23", timeZone });
  return formats[name].format(new Date(element.dateTime));
}

// As 2026-12-25 03:00:00 GMT+1, which the filters read back.
function exact(element) {
  const fields = Object.fromEntries(["month", "day", "hour", "minute", "second"].map((name) => [name, "2-digit"]));
  const text = formatted(element, "exact", { ...fields, year: "numeric", timeZoneName: "shortOffset" }, "en-CA");
  return text.replace(",", "").replace(/GMT(\+0)?$/, "UTC");
}

function wording(element) {
  const seconds = (Date.now() - new Date(element.dateTime)) / 1000;
  const passed = length(Math.max(0, Math.floor(seconds)));
  switch (element.dataset.style) {
    case "exact":
      return exact(element);
    case "clock":
      return Math.abs(seconds) < 12 * 3600 ? formatted(element, "clock", { timeStyle: "short" }) : exact(element);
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
  formats = {};
  wordTimes();
});
