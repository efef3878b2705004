// The overview: what was flagged, the patterns, and where the flags fall.

const TRENDS = { new: "✦ new", growing: "↑ growing", shrinking: "↓ shrinking" };
const COVERING = 5;

function overviewView() {
  return {
    name: "Overview",
    stops: "summary",
    content: [
      h("h1", `${number(summary.flagged)} of ${counted(summary.runs, "run")} flagged`),
      h("p.lede", lede()),
      overview.caveats.map((text) => h("p.note.warning", worded(sentence(text)))),
      detailNote(),
      h("div.overview", h("div", patternsCard(), skipsCard()), h("div", scoresCard(), flagsCards())),
    ],
  };
}

function lede() {
  const missed = rows.filter((row) => row.success === false && !row.flagged).length;
  const good = rows.filter((row) => row.success === true);
  const alarms = good.filter((row) => row.flagged).length;
  return [
    overview.calibrated
      ? `At alpha ${summary.alpha}, expect up to about ${+(100 * summary.alpha).toPrecision(3)}% of good runs to be flagged too`
      : `Alpha is ${summary.alpha}, but these scores are not calibrated: read them as a ranking`,
    good.length ? ` (here, ${number(alarms)} of ${number(good.length)}). ` : ". ",
    missed && [h("a", { href: listLink({ show: "missed" }) }, counted(missed, "failed run")), " went unflagged."],
  ];
}

const card = (title, about, ...content) => h("section.card", h("h2", title), about && h("p.about", about), content);

function patternsCard() {
  const { patterns, ignored, gone } = summary;
  const list = h("div.patterns");
  const aside = (some, name, make) => {
    const inner = h("div");
    return some.length && h("details.aside", h("summary", counted(some.length, "pattern") + name), inner, paged(inner, some, make, 20));
  };
  const goneItem = (pattern) => h("p.gone", worded(pattern.title), h("span.muted", ` · was ${counted(pattern.baseline_runs, "run")}`));
  // A small pattern is news if the baseline lacked it, so it is not left under the fold.
  const first = Math.min(30, Math.max(8, 1 + patterns.findLastIndex((pattern) => pattern.runs > 1 && isNews(pattern))));
  const more = paged(list, patterns, patternItem, first, 50);
  list.querySelector("details")?.setAttribute("open", "");
  return card("Failure patterns", patternsAbout(), list, more, aside(ignored, " ignored", patternItem), aside(gone, " gone since the baseline", goneItem));
}

const isNews = (pattern) => ["new", "growing"].includes(pattern.trend);

function patternsAbout() {
  const { patterns } = summary;
  if (!patterns.length) return summary.flagged ? "Every pattern in these runs is ignored." : "No run was flagged, so there are none.";
  const top = patterns.slice(0, COVERING);
  const covered = rows.filter((row) => top.some((pattern) => row.patterns.has(pattern.id))).length;
  const having = (trend) => number(patterns.filter((pattern) => pattern.trend === trend).length);
  return [
    patterns.length > COVERING
      ? `The ${COVERING} largest of ${number(patterns.length)} cover ${percent(covered / summary.flagged)} of the flagged runs. `
      : "Flagged steps, grouped by what went wrong. ",
    summary.baseline_runs && `Against a baseline of ${counted(summary.baseline_runs, "run")}: ${having("new")} new, ${having("growing")} growing.`,
  ];
}

function patternItem(pattern) {
  const state = { pattern: pattern.id };
  const example = ({ run, step, reason }) =>
    h("li",
      h("span.clipped.muted", h("a", { href: runLink(rowsById.get(run), state, step) }, `${run}, step ${step}`), rowsById.get(run).task),
      h("span", worded(reason)));
  return h("details.pattern",
    h("summary",
      h("span.count", h("b", number(pattern.runs)), pattern.runs === 1 ? " run" : " runs", meter(pattern.runs / (summary.patterns[0] ?? summary.ignored[0]).runs)),
      h("span.title", worded(pattern.title)),
      h("span.trend",
        TRENDS[pattern.trend] && h(`span.badge.${pattern.trend}`, TRENDS[pattern.trend]),
        pattern.baseline_runs && h("span.muted", ` was ${number(pattern.baseline_runs)}`))),
    h("ul.examples", pattern.examples.map(example)),
    h("p.actions",
      h("a.button", { href: listLink(state) }, `List ${counted(pattern.runs, "run")}`),
      copyButton(`Copy id ${pattern.id}`, "Copy a line for the file that --ignore reads", () => `${pattern.id}  # ${pattern.title}`)));
}

function columns(kind, counts, tallest, describe, isFlagged = () => false) {
  const column = (count, place) =>
    h(`span.${isFlagged(place) ? "hot" : ""}`, {
      title: describe(count, place),
      style: { height: count ? `max(2px, ${(100 * count) / tallest}%)` : "0" },
    });
  return h(`div.columns.${kind}`, counts.map(column));
}

/** Two histograms back to back. A bin's edge lies on the threshold, and the last bin takes all that is higher. */
function scoresCard() {
  const [below, bins] = [6, 24];
  const width = Math.max(threshold, 0.1) / below;
  const binned = (scores) => {
    const counts = Array(bins).fill(0);
    for (const score of scores) counts[Math.max(0, Math.min(bins - 1, Math.floor(score / width + 1e-3)))] += 1;
    return counts;
  };
  const [ours, theirs] = [binned(rows.map((row) => row.score)), binned(overview.heldOut)];
  const heldOut = Math.max(1, overview.heldOut.length);
  const [up, down] = [largest(ours) / rows.length, largest(theirs) / heldOut];
  const range = (bin) => `${(bin * width).toFixed(1)} ${bin === bins - 1 ? "or more" : `to ${((bin + 1) * width).toFixed(1)}`}`;
  const above = (counts, total) => percent(counts.slice(below).reduce((sum, count) => sum + count) / total);
  const told = `${above(ours, rows.length)} of these runs and ${above(theirs, heldOut)} of held-out successes score above the threshold`;
  return card("Scores against successes", null,
    h("div.scores", { role: "img", "aria-label": told, style: { "--up": up / (up + down) } },
      h("span.series", `These ${counted(rows.length, "run")}`),
      columns("up", ours, largest(ours), (count, bin) => `${range(bin)}: ${counted(count, "run")}`, (bin) => bin >= below),
      columns("down", theirs, largest(theirs), (count, bin) => `${range(bin)}: ${percent(count / heldOut)} of successes`),
      h("span.series.under", `${counted(overview.heldOutCount, "held-out success")}`),
      h("span.threshold", "threshold")),
    h("div.axis.even", [0, 1, 2, 3, 4].map((tick) => h("span", tick ? (tick * below * width).toFixed(1) + (tick === 4 ? "+" : "") : "0"))));
}

function flagsCards() {
  if (!summary.flagged) return null;
  const { places, tools, agents } = overview;
  const describe = (count, tenth) => `${10 * tenth}% to ${10 * tenth + 10}% of the way: ${counted(count, "flagged step")}`;
  return [
    card("Where in a run", null,
      h("div.places", { role: "img", "aria-label": `Flagged steps in each tenth of a run: ${places.join(", ")}` },
        columns("up", places, largest(places), describe, () => true)),
      h("div.tallies", { "aria-hidden": "true" }, places.map((count) => h("span", number(count)))),
      h("div.axis", h("span", "first step"), h("span", "last step"))),
    tools.some(([name]) => name !== "(message)") && rankingCard("By tool", "tool", tools),
    agents.length && rankingCard("By agent", "agent", agents),
  ];
}

function rankingCard(title, filter, entries) {
  const list = h("div.ranking");
  const entry = ([name, flagged, steps]) =>
    h("div",
      h("a", { href: listLink({ [filter]: name }), title: name }, name),
      meter(flagged / entries[0][1]),
      h("span", h("b", number(flagged)), h("span.muted", ` of ${number(steps)}`)));
  return card([title, h("small", "steps flagged")], null, list, paged(list, entries, entry, 6, 20));
}

function skipsCard() {
  if (!summary.skipped) return null;
  const list = h("ul.skips");
  const skip = ([id, error]) => h("li", h("b", id), " ", error);
  const about = summary.skipped > overview.skips.length && `These are the first ${overview.skips.length}.`;
  return card(`${counted(summary.skipped, "input")} could not be scored`, about, list, paged(list, overview.skips, skip, 3, 50));
}
