// Choosing the view from the address, and the keys and the theme.

let view;
let lastState = {};

function draw(state) {
  const name = "run" in state ? "run" : state.view === "runs" ? "runs" : "overview";
  view = { run: runView, runs: listView, overview: overviewView }[name](state);
  fill(byId("view"), view.content);
  document.title = `${view.name} · ${overview.title}`;
  byId("to-overview").ariaCurrent = name === "overview" ? "page" : null;
  byId("to-runs").ariaCurrent = name === "overview" ? null : "page";
  byId("view").focus({ preventScroll: true });
  scrollTo(0, 0);
  view.shown?.();
  // Coming back to the list, go on from the run that was open.
  if (name === "runs") [...document.querySelectorAll("tbody a")].find((anchor) => anchor.title === lastState.run)?.focus();
  lastState = state;
}

function moveFocus(way) {
  const stops = view.stops ? [...byId("view").querySelectorAll(view.stops)].filter((stop) => stop.offsetParent) : [];
  const here = stops.findLastIndex((stop) => stop.parentNode.contains(document.activeElement));
  stops[Math.max(0, here + way)]?.focus();
}

function search() {
  if (byId("search")) return byId("search").select();
  addEventListener("hashchange", search, { once: true });
  location.hash = listLink(address());
}

function firstFlag() {
  const state = filtersOf(address());
  const row = matching(state).find(({ flagged }) => flagged);
  if (row) location.hash = runLink(row, state);
}

const KEYS = { j: () => moveFocus(1), k: () => moveFocus(-1), n: firstFlag, "/": search, "?": () => byId("keys").showModal() };

addEventListener("keydown", (event) => {
  const isChord = (event.ctrlKey || event.metaKey || event.altKey) && !"[]".includes(event.key);
  if (isChord || event.metaKey || byId("keys").open || event.target.matches("input, select")) return;
  const action = view.keys?.[event.key] ?? KEYS[event.key];
  if (!action) return;
  event.preventDefault();
  action();
});

function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  byId("theme").textContent = isDark ? "Light" : "Dark";
}

const system = matchMedia("(prefers-color-scheme: dark)");
setTheme(system.matches);
system.addEventListener("change", () => setTheme(system.matches));
byId("theme").addEventListener("click", () => setTheme(document.documentElement.dataset.theme !== "dark"));
byId("show-keys").addEventListener("click", KEYS["?"]);
byId("title").textContent = overview.title;
byId("to-runs").append(h("span.muted", ` ${number(rows.length)}`));
byId("about").textContent =
  "A flag means that a step is unlike the successes: it is evidence, not proof. " +
  `${overview.masksSecrets ? "Likely secrets are masked." : "Secrets are not masked."} Made by oat on ${overview.made} with model ${summary.model}.`;
addEventListener("hashchange", () => draw(address()));
history.scrollRestoration = "manual";
draw(address());
