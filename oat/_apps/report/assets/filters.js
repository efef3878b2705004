// Which runs an address lists, and why each one is among them.

const SHOWS = new Map([
  ["suspected", ["Flagged or failed", (row) => row.isSuspected]],
  ["unignored", ["Flagged or failed, not ignored", (row) => row.isSuspected && !ignoredIds.has(row.pattern)]],
  ["flagged", ["Flagged", (row) => row.flagged]],
  ["clean", ["Not flagged", (row) => !row.flagged]],
  ["failed", ["Failed", (row) => row.success === false]],
  ["caught", ["Failed, flagged", (row) => row.success === false && row.flagged]],
  ["missed", ["Failed, not flagged", (row) => row.success === false && !row.flagged]],
  ["succeeded", ["Succeeded", (row) => row.success === true]],
  ["alarms", ["Succeeded, flagged", (row) => row.success === true && row.flagged]],
  ["ungraded", ["No outcome", (row) => row.success == null]],
  ["suspects", ["No outcome, flagged", (row) => row.success == null && row.flagged]],
  ["marked", ["Marked", (row) => marks.has(row.key)]],
  ["unmarked", ["Flagged, not yet marked", (row) => row.flagged && !marks.has(row.key)]],
]);
const byText = new Intl.Collator("en", { numeric: true }).compare;
const ORDERS = new Map([
  ["id", (a, b) => byText(a.id, b.id)],
  ["score", (a, b) => a.score - b.score],
  ["steps", (a, b) => a.steps - b.steps],
]);

const outcome = (row) => (row.success == null ? "" : row.success ? "succeeded" : "failed");
const rowNotes = (row) => [outcome(row), !row.hasDetail && "summary only"].filter(Boolean).join(" · ");
/** In which tenth of the run its cause shows. */
const tenthOf = (row) => row.reasons[0] && Math.min(9, Math.floor((10 * row.reasons[0].step) / Math.max(1, row.steps - 1)));

/** Backticks are not drawn, and nobody types a curly quote, so search passes over both. */
const QUOTE_MARKS = "[`'\"“”‘’]";
const unquoted = new RegExp(QUOTE_MARKS, "g");
const searchable = (text) => text.normalize("NFKC").toLowerCase().replace(unquoted, "");
const searchWords = (state) => searchable(state.q ?? "").split(/\s+/).filter(Boolean);

/** All that search reads of a run, each as [name, text]. */
function fieldsOf(row) {
  const pattern = patternsById.get(row.pattern);
  return [
    ["id", row.id],
    ...row.reasons.map(({ step, text }) => ["reason", `Step ${step}: ${text}`]),
    ["pattern", pattern && `${pattern.title} ${pattern.id}`],
    ...row.reasons.flatMap(({ tool, agent }) => [["tool", tool], ["agent", agent]]),
    ["task", row.task],
    ["task id", row.task_id],
    ["outcome", rowNotes(row)],
    ...slices.map((slice) => ["metadata", `${slice.name}=${slice.of(row)}`]),
    ["metadata", row.metadata],
    ["note", marks.get(row.key)?.note],
  ].filter(([, text]) => text);
}

const searchText = (row) => (row.text ??= searchable(fieldsOf(row).map(([, text]) => text).join("\n")));

/** A little at a time, so that the first search of a large report need not wait for it. */
function prepareSearch(start = 0) {
  rows.slice(start, start + 500).forEach(searchText);
  if (start + 500 < rows.length) setTimeout(prepareSearch, 0, start + 500);
}

/** For each word searched for, the first field that has it, with the word marked. */
function matchesOf(row, state) {
  const words = searchWords(state);
  const fields = words.length ? fieldsOf(row) : [];
  const found = Map.groupBy(words, (word) => fields.find(([, text]) => searchable(text).includes(word)));
  const spelled = (word) => new RegExp([...word].map(escaped).join(`${QUOTE_MARKS}*`), "i");
  return [...found].map(([[name, text], own]) => [name, withMatches(text.normalize("NFKC").replaceAll("`", ""), own.map(spelled))]);
}

/** The reasons that are about the tool or the agent asked for. Within a pattern, only the cause counts. */
const reasonsFor = (row, { pattern, tool, agent }) =>
  (pattern ? row.reasons.slice(0, 1) : row.reasons).filter((reason) => (!tool || reason.tool === tool) && (!agent || reason.agent === agent));

/** The reason that put a run in the list, if any did. */
function reasonOf(row, state) {
  const [reasons, words] = [reasonsFor(row, state), searchWords(state)];
  return reasons.find(({ text }) => words.some((word) => searchable(text).includes(word))) ?? reasons[0];
}

function testsOf(state) {
  const words = searchWords(state);
  const patterns = new Set([state.pattern, ...(patternsById.get(state.pattern)?.members ?? []).map(({ id }) => id)]);
  const contrast = overview.contrasts[Number(state.contrast)];
  const compared = new Set(contrast && [...(state.holds === "no" ? [] : contrast.with), ...(state.holds === "yes" ? [] : contrast.without)]);
  return [
    SHOWS.get(state.show)?.[1],
    state.pattern && ((row) => patterns.has(row.pattern)),
    (state.tool || state.agent) && ((row) => reasonsFor(row, state).length),
    state.tenth && ((row) => tenthOf(row) === Number(state.tenth)),
    state.contrast && ((row) => compared.has(row.place)),
    ...slices.map((slice) => state[slice.filter] && ((row) => slice.of(row) === state[slice.filter])),
    words.length && ((row) => words.every((word) => searchText(row).includes(word))),
  ].filter(Boolean);
}

const sortedRows = new Map();

function matching(state) {
  const [tests, sort] = [testsOf(state), state.sort || "-score"];
  const order = ORDERS.get(sort.replace("-", "")) ?? ORDERS.get("score");
  if (!sortedRows.has(sort)) sortedRows.set(sort, rows.toSorted(sort.startsWith("-") ? (a, b) => order(b, a) : order));
  return tests.reduce((some, test) => some.filter(test), sortedRows.get(sort));
}

/** The tools or the agents that these runs' reasons are about, each with its number of runs, commonest first. */
function namesIn(some, field) {
  const counts = new Map();
  for (const { reasons } of some) {
    reasons.forEach(({ [field]: name }, place) => {
      if (name && reasons.findIndex((other) => other[field] === name) === place) counts.set(name, (counts.get(name) ?? 0) + 1);
    });
  }
  return [...counts].sort((a, b) => b[1] - a[1]);
}
