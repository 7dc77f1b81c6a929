// Runs in the page, before the page's own scripts. It reports through the console, because both sides'
// Content-Security-Policy forbids the eval that polling from outside would need.
({ selector, count, fromClick }) => {
  let start = 0;
  if (fromClick) addEventListener("click", (event) => (start = event.timeStamp), { capture: true, once: true });
  const report = () => {
    const ms = performance.now() - start;
    const requests = performance.getEntriesByType(fromClick ? "resource" : "navigation");
    const first = requests.find((each) => each.startTime >= start && each.initiatorType !== "css");
    console.debug("stopwatch " + JSON.stringify({ ms, firstByteMs: first ? first.responseStart - start : 0 }));
  };
  const observer = new MutationObserver(() => {
    if (document.querySelectorAll(selector).length < count) return;
    observer.disconnect();
    // The frame's callbacks run before its layout and paint; a task that they queue runs after.
    requestAnimationFrame(() => setTimeout(report));
  });
  observer.observe(document, { childList: true, subtree: true, attributeFilter: ["transform"] });
}
