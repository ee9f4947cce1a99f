// Light or dark: as the system says, unless localStorage holds the user's choice.

const systemDark = matchMedia("(prefers-color-scheme: dark)");

export function isDark() {
  return document.documentElement.classList.contains("dark");
}

function applyTheme() {
  const theme = localStorage.getItem("theme");
  document.documentElement.classList.toggle("dark", theme ? theme === "dark" : systemDark.matches);
  dispatchEvent(new Event("themechange"));
}

/** @param {HTMLElement} button */
export function setUpTheme(button) {
  button.addEventListener("click", () => {
    if (isDark() !== systemDark.matches) localStorage.removeItem("theme");
    else localStorage.setItem("theme", isDark() ? "light" : "dark");
    applyTheme();
  });
  systemDark.addEventListener("change", applyTheme);
  applyTheme();
}
