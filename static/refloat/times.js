// The server sends instants. Their wording is done here, so that a page need not be redrawn as time passes.

export function length(seconds) {
  if (seconds < 60) return `${seconds} s`;
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return `${minutes} min`;
  if (minutes >= 48 * 60) return `${Math.floor(minutes / 1440)} days`;
  return `${Math.floor(minutes / 60)} h` + (minutes % 60 ? ` ${minutes % 60} min` : "");
}

let clock;

function setZone() {
  const timeZone = document.documentElement.dataset.zone || undefined;
  clock = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long", hourCycle: "h23", timeZone });
  for (const element of document.querySelectorAll("time")) element.title = "";
  wordTimes();
}

export function wordTimes() {
  for (const element of document.querySelectorAll("time[datetime]")) {
    const time = new Date(element.dateTime);
    const seconds = Math.max(0, Math.floor((Date.now() - time) / 1000));
    element.title ||= clock.format(time);
    const texts = { exact: element.title, for: length(seconds), ago: seconds < 5 ? "just now" : `${length(seconds)} ago` };
    const text = texts[element.dataset.style];
    if (element.textContent !== text) element.textContent = text;
  }
}

setZone();
document.addEventListener("refloat:preferences", setZone);
setInterval(wordTimes, 1000);
document.addEventListener("refloat:drawn", wordTimes);
document.addEventListener("htmx:afterSwap", wordTimes);
