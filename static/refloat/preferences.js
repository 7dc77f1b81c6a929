// The theme and the time zone. They are cookies, so that a page arrives in the right theme.

const YEAR_SECONDS = 365 * 24 * 3600;

for (const select of document.querySelectorAll("[data-preference]")) {
  const name = select.dataset.preference;
  select.value = document.documentElement.dataset[name];
  select.addEventListener("change", () => {
    document.documentElement.dataset[name] = select.value;
    document.cookie = `refloat_${name}=${select.value}; path=/; max-age=${YEAR_SECONDS}; samesite=lax`;
    document.dispatchEvent(new Event("refloat:preferences"));
  });
}
