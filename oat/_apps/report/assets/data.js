// The report's data, and the address, which holds all that a link needs to bring a view back.

const block = (id) => JSON.parse(byId(id)?.textContent ?? "null");
const summary = block("summary");
const overview = block("overview");
const rows = block("rows");
/** What the page calls the runs that the model learnt from. */
const [referenceRun, referenceRuns] = overview.isFittedOnTypicalRuns ? ["typical run", "typical runs"] : ["success", "successes"];
const threshold = -Math.log(summary.alpha);

rows.forEach((row, place) => {
  row.place = place;
  row.reason = row.reasons?.[row.suspect];
  row.hasDetail = byId(`run-${place}`) !== null;
  // Maps, as a tool may be called "constructor".
  for (const field of ["patterns", "tools", "agents"]) row[field] = new Map(Object.entries(row[field] ?? {}));
});
const rowsById = new Map(rows.map((row) => [row.id, row]));
const patternsById = new Map([...summary.patterns, ...summary.ignored].map((pattern) => [pattern.id, pattern]));
const isUnspecific = (pattern) => pattern.signal === "none";
const ignoredIds = new Set(summary.ignored.map(({ id }) => id));
const usesTools = overview.tools.some(([name]) => name !== "(message)");
const suspected = rows.filter((row) => row.reason).length;
const detailed = rows.filter((row) => row.hasDetail).length;

const FILTERS = ["q", "show", "pattern", "tool", "agent", "sort"];
const address = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const filtersOf = (state) => Object.fromEntries(FILTERS.map((name) => [name, state[name]]));
const link = (state) => "#" + new URLSearchParams(Object.entries(state).filter(([, value]) => (value ?? "") !== ""));
const listLink = (state) => link({ view: "runs", ...filtersOf(state) });

/** The step that put a run in the list, if any did. */
const stepOf = (row, state) =>
  row.patterns.get(state.pattern) ?? row.tools.get(state.tool) ?? row.agents.get(state.agent) ?? (row.reason ? row.suspect : null);

const runLink = (row, state, step) => link({ run: row.id, step: step ?? stepOf(row, state), ...filtersOf(state) });

/** The command that prints what the page has no room for. */
function commandNote(text, row, step) {
  const quoted = (word) => (/^[\w.:/@+-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);
  const command = `${overview.command} --run=${quoted(row.by_number ? `#${row.place + 1}` : row.id)}${step == null ? "" : ` --step ${step}`}`;
  return h("div.command", h("p.muted", text), h("div", h("code", command), copyButton("Copy", "Copy this command", () => command)));
}

/** Change the address and not the view. A sandboxed preview may forbid it, which costs only the link. */
function remember(hash) {
  try {
    history.replaceState(null, "", hash);
  } catch {}
}

const SHOWS = new Map([
  ["suspected", ["Flagged or failed", (row) => row.reason]],
  ["flagged", ["Flagged", (row) => row.flagged]],
  ["unignored", ["In a pattern not ignored", (row) => [...row.patterns.keys()].some((id) => !ignoredIds.has(id))]],
  ["clean", ["Not flagged", (row) => !row.flagged]],
  ["failed", ["Graded as failed", (row) => row.success === false]],
  ["missed", ["Failed, not flagged", (row) => row.success === false && !row.flagged]],
  ["succeeded", ["Graded as succeeded", (row) => row.success === true]],
]);
const byText = new Intl.Collator("en", { numeric: true }).compare;
const ORDERS = new Map([
  ["id", (a, b) => byText(a.id, b.id)],
  ["score", (a, b) => a.score - b.score],
  ["steps", (a, b) => a.steps - b.steps],
]);

/** Backticks are not drawn, and nobody types a curly quote, so search passes over both. */
const searchable = (text) => text.normalize("NFKC").toLowerCase().replace(/[`'"“”‘’]/g, "");

function searchText(row) {
  const titles = [...row.patterns.keys()].map((id) => `${id} ${patternsById.get(id).title}`);
  const reasons = Object.entries(row.reasons ?? {}).map(([step, reason]) => `step ${step}: ${reason}`);
  const names = [...row.tools.keys(), ...row.agents.keys()];
  return searchable([row.id, row.task_id, row.task, rowNotes(row), row.metadata, ...reasons, ...titles, ...names].join("\n"));
}

const outcome = (row) => (row.success == null ? "" : row.success ? "succeeded" : "failed");
const rowNotes = (row) => [outcome(row), !row.hasDetail && "summary only"].filter(Boolean).join(" · ");

function matching(state) {
  const words = searchable(state.q ?? "").split(/\s+/).filter(Boolean);
  const isShown = SHOWS.get(state.show)?.[1] ?? (() => true);
  const sort = state.sort || "-score";
  const order = ORDERS.get(sort.replace("-", "")) ?? ORDERS.get("score");
  return rows
    .filter((row) => isShown(row) && (!state.pattern || row.patterns.has(state.pattern)))
    .filter((row) => (!state.tool || row.tools.has(state.tool)) && (!state.agent || row.agents.has(state.agent)))
    .filter((row) => words.every((word) => (row.text ??= searchText(row)).includes(word)))
    .sort(sort.startsWith("-") ? (a, b) => order(b, a) : order);
}

const detailNote = () =>
  detailed < rows.length &&
  h("p.note", `All ${number(rows.length)} runs are listed. To keep this file small, full detail is kept for ` +
    `${number(detailed)}: the worst runs and the patterns' examples.`);
