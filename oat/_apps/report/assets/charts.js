// The overview's side: rates by metadata, tools and agents, and two charts.

const FIRST_SLICES = 3;

function sliceTable(slice) {
  const groups = [...Map.groupBy(rows, slice.of)].sort((a, b) => b[1].length - a[1].length || byText(a[0], b[0]));
  function line([value, some]) {
    const state = { [slice.filter]: value };
    const share = (show, among) => {
      const count = some.filter(SHOWS.get(show)[1]).length;
      return h("span", among ? [countLink(count, { ...state, show }), h("span.muted.share", `(${percent(count / among)})`)] : "–");
    };
    const graded = some.filter((row) => row.success != null).length;
    return h("div", h("span.clipped", { title: value }, value), countLink(some.length, state), summary.graded && share("failed", graded), share("flagged", some.length));
  }
  const grid = h(`div.slice.${summary.graded ? "graded" : ""}`,
    h("div.muted", h("b.clipped", { title: slice.name }, slice.name), ["runs", summary.graded && "failed", "flagged"].map((name) => name && h("span", name))));
  return h("div.sliced", grid, paged(grid, groups, line, 6, 50));
}

function slicesCard() {
  const list = h("div");
  return slices.length && card("By metadata", null, list, paged(list, slices, sliceTable, FIRST_SLICES, 12));
}

function namesCard(title, field, fewest) {
  const [names, list] = [namesIn(suspected, field), h("div.rates.names")];
  const entry = ([name, count]) =>
    h("div", h("span.clipped", { title: name }, name), meter(count / suspected.length), h("b", countLink(count, { [field]: name, show: "suspected" })));
  return names.length >= fewest && card([title, h("small", "runs with evidence against it")], null, list, paged(list, names, entry, 6, 20));
}

function placesCard() {
  const counts = Array(10).fill(0);
  for (const row of suspected) if (row.reasons.length) counts[tenthOf(row)] += 1;
  const describe = (count, tenth) => `${10 * tenth}% to ${10 * tenth + 10}% of the way: ${counted(count, "run")}`;
  return largest(counts) && card("Where the cause shows", null,
    h("div.places", { "aria-hidden": "true" }, columns("up", counts, describe, counts)),
    h("div.tallies", counts.map((count, tenth) => countLink(count, { tenth: String(tenth), show: "suspected" }))),
    h("div.axis", h("span", "first step"), h("span", "last step")));
}

/** `hot` gives the part of each count to paint as flagged. */
function columns(kind, counts, describe, hot = []) {
  const tallest = largest(counts);
  const column = (count, place) =>
    h("span", { title: describe(count, place), style: { height: count ? `max(2px, ${(100 * count) / tallest}%)` : "0" } },
      hot[place] && h("span.hot", { "data-count": hot[place], style: { height: `${(100 * hot[place]) / count}%` } }));
  return h(`div.columns.${kind}`, counts.map(column));
}

/** Two histograms back to back. Flags come from p-values, not from a cut in the score, so a bin may hold both kinds. */
function scoresCard() {
  const [bins, ticks] = [24, 4];
  const width = (ticks * Math.max(threshold, 0.1)) / bins;
  const binned = (scores) => {
    const counts = Array(bins).fill(0);
    for (const score of scores) counts[Math.max(0, Math.min(bins - 1, Math.floor(score / width)))] += 1;
    return counts;
  };
  const [ours, flagged] = [rows, rows.filter((row) => row.flagged)].map((some) => binned(some.map((row) => row.score)));
  const theirs = binned(overview.heldOut);
  const heldOut = Math.max(1, overview.heldOut.length);
  const [up, down] = [largest(ours) / rows.length, largest(theirs) / heldOut];
  const range = (bin) => `${(bin * width).toFixed(1)} ${bin === bins - 1 ? "or more" : `to ${((bin + 1) * width).toFixed(1)}`}`;
  const tick = (_, place) => h("span", place ? ((place * bins * width) / ticks).toFixed(1) + (place === ticks ? "+" : "") : "0");
  return card(overview.heldOutCount ? "Scores against successes" : "Scores", null,
    h("div.scores", { role: "img", "aria-label": `The scores of ${counted(rows.length, "run")}, ${number(summary.flagged)} of them flagged`, style: { "--up": up / (up + down) } },
      h("span.series", "These runs, with ", h("b", "those flagged")),
      columns("up", ours, (count, bin) => `${range(bin)}: ${counted(count, "run")}, ${number(flagged[bin])} flagged`, flagged),
      overview.heldOutCount && [
        columns("down", theirs, (count, bin) => `${range(bin)}: ${percent(count / heldOut)} of successes`),
        h("span.series.under", counted(overview.heldOutCount, "held-out success")),
      ]),
    h("div.axis.even", Array.from({ length: ticks + 1 }, tick)));
}
