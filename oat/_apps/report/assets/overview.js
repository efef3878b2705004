// The overview: what was flagged, the patterns, and where the suspect steps fall.

const TRENDS = { new: "✦ new", growing: "↑ growing", shrinking: "↓ shrinking" };
const COVERING = 5;
const FIRST_PATTERNS = 8;

function overviewView() {
  return {
    name: "Overview",
    items: ".pattern",
    content: [
      h("h1", `${number(summary.flagged)} of ${counted(summary.runs, "run")} flagged`),
      h("p.lede", lede()),
      detailNote(),
      h("div.overview", h("div", contrastsCard(), patternsCard(), skipsCard()), h("div", scoresCard(), suspectsCards())),
    ],
  };
}

function lede() {
  const missed = summary.unflagged_failures;
  const good = rows.filter((row) => row.success === true);
  const alarms = good.filter((row) => row.flagged).length;
  return [
    overview.calibrated
      ? `At alpha ${summary.alpha}, expect up to about ${+(100 * summary.alpha).toPrecision(3)}% of good runs to be flagged too`
      : `Alpha is ${summary.alpha}, but ${rows.every((row) => row.calibrated === false) ? "" : "some of "}these scores are not calibrated: read them as a ranking`,
    good.length ? ` (here, ${number(alarms)} of ${number(good.length)}). ` : ". ",
    missed && [h("a", { href: listLink({ show: "missed" }) }, counted(missed, "failed run")), " went unflagged; patterns count the highest step of each."],
  ];
}

const card = (title, about, ...content) => h("section.card", h("h2", title), about && h("p.about", about), content);

const runName = (row, state, step, label = row.id) => [h("a", { href: runLink(row, state, step) }, label), !row.hasDetail && " (summary only)"];

function contrastsCard() {
  const share = (kind, label, count, total) =>
    h(`div.${kind}`, h("span", label), meter(count / total), h("span", h("b", number(count)), h("span.muted", ` of ${number(total)}`)));
  const item = (contrast) =>
    h("div.contrast",
      h("div",
        h("div.title", worded(contrast.sentence)),
        h("p.muted", `Corrected p = ${contrast.p_value.toPrecision(2)}`,
          contrast.run_ids.slice(0, 3).map((id) => [" · ", runName(rowsById.get(id), {})]))),
      h("div.ranking",
        share("failures", "failures like this", contrast.failures_with, contrast.failures),
        share("successes", "successes like this", contrast.successes_with, contrast.successes)));
  const list = h("div");
  const about = "Beside successes of the same or like tasks. A contrast is a lead to follow, and need not be the cause.";
  return summary.contrasts.length && card("What sets the failures apart", about, list, paged(list, summary.contrasts, item, 5, 20));
}

function patternsCard() {
  const { patterns, ignored, gone } = summary;
  const aside = (some, name, make) => {
    const inner = h("div");
    return some.length && h("details.aside", h("summary", counted(some.length, "pattern") + name), inner, paged(inner, some, make, 20));
  };
  const goneItem = (pattern) => h("p.gone", worded(pattern.title), " ", pattern.trend ? trend(pattern) : h("span.muted", "· now counted as having no specific evidence"));
  // News is never left under the fold, however small, and the runs with no evidence always close the list.
  const specific = patterns.filter((pattern) => !isUnspecific(pattern));
  const isAbove = (pattern, rank) => rank < FIRST_PATTERNS || isNews(pattern);
  const above = specific.filter(isAbove);
  const list = h("div");
  const more = paged(list, [...above, ...specific.filter((pattern, rank) => !isAbove(pattern, rank))], patternItem, above.length, 50);
  const all = h("div.patterns", list, more, patterns.filter(isUnspecific).map(patternItem));
  all.querySelector("details")?.setAttribute("open", "");
  return card("Failure patterns", patternsAbout(specific), all, aside(ignored, " ignored", patternItem), aside(gone, " of the baseline not seen here", goneItem));
}

const isNews = (pattern) => ["new", "growing"].includes(pattern.trend);

function patternsAbout(specific) {
  if (!summary.patterns.length) return suspected ? "Every pattern in these runs is ignored." : "No run was flagged or is known to have failed, so there are none.";
  const top = specific.slice(0, COVERING);
  const covered = rows.filter((row) => top.some((pattern) => row.patterns.has(pattern.id))).length;
  const having = (trend) => number(summary.patterns.filter((pattern) => pattern.trend === trend).length);
  const runs = summary.unflagged_failures ? "flagged or failed run" : "flagged run";
  const counting = summary.trends_of_flagged_only && summary.unflagged_failures ? " Shares count flagged runs only, as the two batches are not both graded." : "";
  return [
    specific.length > COVERING
      ? `The ${COVERING} largest of ${number(summary.patterns.length)} cover ${percent(covered / suspected)} of the ${counted(suspected, runs)}. `
      : `The suspect steps of ${counted(suspected, runs)}, grouped by what went wrong. `,
    summary.baseline_runs && `Against a baseline of ${counted(summary.baseline_runs, "run")}, and beyond chance: ${having("new")} new, ${having("growing")} growing.${counting}`,
  ];
}

const trend = (pattern) =>
  h("span.trend",
    TRENDS[pattern.trend] && h(`span.badge.${pattern.trend}`, TRENDS[pattern.trend]),
    pattern.trend && h("span.muted", ` ${percent(pattern.share)} of runs, was ${percent(pattern.baseline_share)}`));

function patternItem(pattern) {
  const state = { pattern: pattern.id };
  const example = ({ run, step, reason }) =>
    h("li",
      h("span.example.muted", h("span", runName(rowsById.get(run), state, step, `${run}, step ${step}`)), h("span.clipped", rowsById.get(run).task)),
      h("span", worded(reason)));
  return h(`details.pattern.${isUnspecific(pattern) ? "unspecific" : ""}`,
    h("summary",
      h("span.count", { title: `${percent(pattern.runs / suspected)} of the runs with a suspect step` },
        h("b", number(pattern.runs)), pattern.runs === 1 ? " run" : " runs", meter(pattern.runs / suspected)),
      h("span.title", worded(pattern.title)),
      trend(pattern)),
    h("ul.examples", pattern.examples.map(example)),
    h("p.actions",
      h("a.button", { href: listLink(state) }, `List ${counted(pattern.runs, "run")}`),
      copyButton(`Copy id ${pattern.id}`, "Copy a line for the file that --ignore reads", () => `${pattern.id}  # ${pattern.title}`),
      pattern.unflagged_runs && h("span.muted", `${number(pattern.unflagged_runs)} of them failed and went unflagged`)));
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
      h("span.series", `These ${counted(rows.length, "run")}: `, h("b", `${number(summary.flagged)} flagged`)),
      columns("up", ours, (count, bin) => `${range(bin)}: ${counted(count, "run")}, ${number(flagged[bin])} flagged`, flagged),
      overview.heldOutCount && [
        columns("down", theirs, (count, bin) => `${range(bin)}: ${percent(count / heldOut)} of successes`),
        h("span.series.under", counted(overview.heldOutCount, "held-out success")),
      ]),
    h("div.axis.even", Array.from({ length: ticks + 1 }, tick)));
}

function suspectsCards() {
  if (!suspected) return null;
  const { places, tools, agents } = overview;
  const describe = (count, tenth) => `${10 * tenth}% to ${10 * tenth + 10}% of the way: ${counted(count, "suspect step")}`;
  return [
    card(["Where in a run", h("small", "suspect steps")], null,
      h("div.places", { role: "img", "aria-label": `Suspect steps in each tenth of a run: ${places.join(", ")}` },
        columns("up", places, describe, places)),
      h("div.tallies", { "aria-hidden": "true" }, places.map((count) => h("span", number(count)))),
      h("div.axis", h("span", "first step"), h("span", "last step"))),
    usesTools && rankingCard("By tool", "tool", tools),
    agents.length && rankingCard("By agent", "agent", agents),
  ];
}

function rankingCard(title, filter, entries) {
  const list = h("div.ranking");
  const entry = ([name, count, runs]) =>
    h("div",
      h("a", { href: listLink({ [filter]: name }), title: name }, name),
      meter(count / runs),
      h("span", h("b", number(count)), h("span.muted", ` of ${number(runs)}`)));
  return card([title, h("small", "suspect, of the runs that use it")], null, list, paged(list, entries, entry, 6, 20));
}

function skipsCard() {
  if (!summary.skipped) return null;
  const list = h("ul.skips");
  const skip = ([id, error]) => h("li", h("b", id), " ", error);
  const about = summary.skipped > overview.skips.length && `These are the first ${overview.skips.length}.`;
  return card(`${counted(summary.skipped, "input")} could not be scored`, about, list, paged(list, overview.skips, skip, 3, 50));
}
