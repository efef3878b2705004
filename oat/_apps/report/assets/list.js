// The list of runs. All are searched and sorted, and a page of them is drawn.

const PAGE = 100;

/** `back` is given on a return from a run: how many rows were drawn before, and the run that was open. */
function listView(state, back = {}) {
  const results = h("div");
  const count = h("span.muted", { role: "status" });
  let found;
  function update(change, drawn = PAGE) {
    Object.assign(state, change);
    remember(listLink(state));
    found = matching(state);
    const isFiltered = found.length < rows.length;
    fill(count, isFiltered && `${number(found.length)} of `, counted(rows.length, "run"), isFiltered && [" · ", h("a", { href: listLink({}) }, "Clear")]);
    fill(results, found.length ? table(found, state, update, drawn) : h("p.empty", "No run matches."));
  }
  function openSuspect(way) {
    const here = [...results.querySelectorAll("tbody tr")].indexOf(touched);
    const other = nextSuspected(found, here, way);
    if (other) location.hash = runLink(other, state);
  }
  function choice(name, label, options) {
    if (!options.length && !state[name]) return null;
    if (state[name] && !options.some(([value]) => value === state[name])) options.push([state[name], state[name]]);
    const option = ([value, text]) => h("option", { value, selected: value === state[name] }, text);
    return h("select", { name, "aria-label": label, onchange: (event) => update({ [name]: event.target.value }) }, [["", label], ...options].map(option));
  }
  const names = (entries) => entries.map(([name]) => [name, name]);
  const titled = (pattern) => [pattern.id, `${pattern.title.replaceAll("`", "")} (${number(pattern.runs)})`];
  const shows = [...SHOWS].filter(([value, [, test]]) => rows.some(test) && ({ unignored: ignoredIds.size, suspected: summary.unflagged_failures }[value] ?? true));
  const controls = h("div.controls",
    h("input", {
      id: "search", type: "search", value: state.q, "aria-label": "Search runs", placeholder: "Search ids, tasks, reasons, metadata",
      oninput: (event) => update({ q: event.target.value }),
      onkeydown: (event) => event.key === "Enter" && !event.isComposing && results.querySelector("tbody a")?.focus(),
    }),
    choice("show", "All runs", shows.map(([value, [text]]) => [value, text])),
    choice("pattern", "Any pattern", summary.patterns.filter((pattern, rank) => rank < 500 || pattern.id === state.pattern || isUnspecific(pattern)).map(titled)),
    choice("tool", "Any tool", usesTools ? names(overview.tools) : []),
    choice("agent", "Any agent", names(overview.agents)),
    count);
  const last = matching(state).findIndex((row) => row.id === back.run);
  update({}, Math.max(back.drawn ?? PAGE, PAGE * Math.ceil((last + 1) / PAGE)));
  return {
    name: "Runs",
    items: "tbody tr",
    keys: { n: () => openSuspect(1), p: () => openSuspect(-1) },
    drawn: () => results.querySelector(".more")?.shown,
    shown: () => results.querySelectorAll("tbody a")[last]?.focus(),
    content: [h("h1.unseen", "Runs"), controls, detailNote(), results],
  };
}

/** The next run of a list that has a suspect step, or a notice that there is none. */
function nextSuspected(list, place, way) {
  const ahead = way > 0 ? list.slice(place + 1) : list.slice(0, Math.max(0, place)).reverse();
  const found = ahead.find((row) => row.reason);
  if (!found) notice(`No flagged or failed run comes ${way > 0 ? "after" : "before"} this in the list.`);
  return found;
}

function table(found, state, update, drawn) {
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
  return h("div.card.flush", h("table", h("thead", head), body), paged(body, found, (row) => listRow(row, state), drawn, PAGE));
}

function listRow(row, state) {
  const href = runLink(row, state);
  const onclick = (event) => event.target.closest("a") || String(getSelection()) || (location.hash = href);
  const step = stepOf(row, state);
  const reason = step !== null && (row.reasons[step] ?? "Open the run for the reason.");
  return h("tr", { onclick },
    h("td.id", h("a", { href }, row.id), h("span.muted.clipped", rowNotes(row))),
    h("td", score(row.score, row.flagged)),
    h("td", h("div.steps-cell", strip(row), h("span.muted", number(row.steps)))),
    h("td",
      reason && h("div.reason", h("span.muted", `Step ${step}: `), worded(reason)),
      h("span.muted.clipped", { title: row.task }, row.task)));
}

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
