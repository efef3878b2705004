// The list of runs. All are searched and sorted, and a page of them is drawn.

const PAGE = 100;

function listView(state) {
  const results = h("div");
  const count = h("span.muted", { role: "status" });
  function update(change) {
    Object.assign(state, change);
    remember(listLink(state));
    const found = matching(state);
    const isFiltered = found.length < rows.length;
    fill(count, isFiltered && `${number(found.length)} of `, counted(rows.length, "run"), isFiltered && [" · ", h("a", { href: listLink({}) }, "Clear")]);
    fill(results, found.length ? table(found, state, update) : h("p.empty", "No run matches."));
  }
  function choice(name, label, options) {
    if (!options.length && !state[name]) return null;
    if (state[name] && !options.some(([value]) => value === state[name])) options.push([state[name], state[name]]);
    const option = ([value, text]) => h("option", { value, selected: value === state[name] }, text);
    return h("select", { name, "aria-label": label, onchange: (event) => update({ [name]: event.target.value }) }, [["", label], ...options].map(option));
  }
  const names = (entries) => entries.map(([name]) => [name, name]);
  const titled = (pattern) => [pattern.id, `${pattern.title.replaceAll("`", "")} (${number(pattern.runs)})`];
  const shows = [...SHOWS].filter(([value, [, test]]) => rows.some(test) && (value !== "unignored" || ignoredIds.size));
  const controls = h("div.controls",
    h("input", {
      id: "search", type: "search", value: state.q, "aria-label": "Search runs", placeholder: "Search ids, tasks, reasons, metadata",
      oninput: (event) => update({ q: event.target.value }),
      onkeydown: (event) => event.key === "Enter" && !event.isComposing && results.querySelector("tbody a")?.focus(),
    }),
    choice("show", "All runs", shows.map(([value, [text]]) => [value, text])),
    choice("pattern", "Any pattern", summary.patterns.slice(0, 500).map(titled)),
    choice("tool", "Any tool", names(overview.tools)),
    choice("agent", "Any agent", names(overview.agents)),
    count);
  update({});
  return { name: "Runs", stops: "tbody a", content: [h("h1.unseen", "Runs"), controls, detailNote(), results] };
}

function table(found, state, update) {
  const sort = state.sort || "-score";
  function heading(label, key, first) {
    const direction = sort === key ? "ascending" : sort === `-${key}` ? "descending" : null;
    const choose = () => {
      update({ sort: { ascending: `-${key}`, descending: key }[direction] ?? first });
      byId(`sort-${key}`).focus();
    };
    const arrow = { ascending: " ↑", descending: " ↓" }[direction];
    return h(`th.by-${key}`, { "aria-sort": direction }, button([label, arrow], choose, { id: `sort-${key}`, class: "quiet" }));
  }
  const body = h("tbody");
  const head = h("tr", heading("Run", "id", "id"), heading("Score", "score", "-score"), heading("Steps", "steps", "-steps"), h("th", "Reason and task"));
  return h("div.card.flush", h("table", h("thead", head), body), paged(body, found, (row) => listRow(row, state), PAGE));
}

function listRow(row, state) {
  const href = runLink(row, state);
  const onclick = (event) => event.target.closest("a") || String(getSelection()) || (location.hash = href);
  const notes = [outcome(row), !row.hasDetail && "summary only"].filter(Boolean).join(" · ");
  const step = row.patterns.get(state.pattern) ?? row.suspect;
  const reason = step === row.suspect ? row.reason : `${patternsById.get(state.pattern).title}, at step ${step}.`;
  return h("tr", { onclick },
    h("td", h("a.clipped", { href, title: row.id }, row.id), h("span.muted.clipped", notes)),
    h("td", score(row.score, row.flagged)),
    h("td", h("div.steps-cell", strip(row), h("span.muted", number(row.steps)))),
    h("td", reason && h(`div.reason.${row.flagged ? "" : "muted"}`, worded(reason)), h("span.muted.clipped", { title: row.task }, row.task)));
}

const outcome = (row) => (row.success == null ? "" : row.success ? "succeeded" : "failed");

const score = (value, isFlagged) =>
  h(`span.score.${isFlagged ? "hot" : ""}`, value.toFixed(1), isFlagged && h("span", { role: "img", "aria-label": "flagged" }, " ⚑"));

/** A bar for each step. A flagged one has a mark under it as well as a colour. */
function strip(row) {
  const pitch = Math.min(8, 200 / row.strip.length);
  const paths = { calm: "", hot: "" };
  [...row.strip].forEach((letter, place) => {
    const height = 2 + 0.8 * (letter.toLowerCase().charCodeAt(0) - 97);
    const [x, width] = [3 + place * pitch, 0.75 * pitch];
    const isFlagged = letter < "a";
    paths[isFlagged ? "hot" : "calm"] += `M${x} 22v${-height}h${width}v${height}z` + (isFlagged ? `M${x + width / 2} 24l3 5h-6z` : "");
  });
  const label = `${counted(row.steps, "step")}; the highest is step ${row.suspect}`;
  return h("svg.strip", { viewBox: "0 0 206 29", role: "img", "aria-label": label }, h("path.calm", { d: paths.calm }), h("path.hot", { d: paths.hot }));
}
