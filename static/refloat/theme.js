// Loaded ahead of the page, so that it is never painted in the wrong theme.
for (const name of ["theme", "zone"]) {
  try {
    document.documentElement.dataset[name] = localStorage.getItem(`refloat-${name}`) ?? "";
  } catch {
    // Storage can be turned off; then the system's choices hold.
  }
}
