// The theme and the time zone, kept in this browser. theme.js reads them back.

for (const select of document.querySelectorAll("[data-preference]")) {
  const name = select.dataset.preference;
  select.value = document.documentElement.dataset[name] ?? "";
  select.addEventListener("change", () => {
    document.documentElement.dataset[name] = select.value;
    document.dispatchEvent(new Event("refloat:preferences"));
    localStorage.setItem(`refloat-${name}`, select.value);
  });
}
