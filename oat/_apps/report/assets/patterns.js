// The overview's patterns and contrasts. Every count is a link to the runs that it counts.

const TRENDS = { new: "✦ new", growing: "↑ growing", shrinking: "↓ shrinking" };
const FIRST_TOOLS = 5;

/** One line of a `.rates` grid: so many of so many, as a bar. */
const rate = (kind, label, count, state, total, totalState) =>
  h(`div.${kind}`, h("span.muted", label), meter(count / total), h("span", h("b", countLink(count, state)), h("span.muted", " of ", countLink(total, totalState))));

function patternRates(pattern) {
  const ungraded = summary.runs - summary.graded;
  const line = (kind, label, count, show, total, totalShow = show) => total && rate(kind, label, count, { pattern: pattern.id, show }, total, { show: totalShow });
  return h("div.rates",
    line("failures", "failures", pattern.failures, "failed", summary.failures),
    line("suspects", summary.graded ? "no outcome" : "runs", pattern.ungraded, "suspects", ungraded, "ungraded"),
    line("successes", "successes", pattern.successes, "succeeded", successes));
}

const trend = (pattern) =>
  pattern.trend && h("span.trend",
    TRENDS[pattern.trend] && h(`span.badge.${pattern.trend}`, TRENDS[pattern.trend]),
    h("span.muted", ` ${percent(pattern.share)} of runs, was ${percent(pattern.baseline_share)}`));

function example({ run, step, reason, quote }, state) {
  const row = rowsById.get(run);
  return h("div.example",
    h("p", worded(reason)),
    quote && !reason.includes(quote) && h("blockquote", quote),
    h("a.clipped", { href: runLink(row, state, step), title: run }, `See step ${step} of ${run}`, !row.hasDetail && " (summary only)"));
}

function toolChips({ tools }, state) {
  const chips = h("span.chips");
  const chip = ({ name, runs }) => countLink(runs, { ...state, tool: name }, [h("span.tool", name), " ", h("b", number(runs))]);
  return [chips, paged(chips, tools, chip, FIRST_TOOLS, 50)];
}

function patternItem(pattern, rank) {
  const state = { pattern: pattern.id, show: "suspected" };
  const isCause = !["none", "rare"].includes(pattern.signal);
  const members = h("ul.members");
  const member = (one) => h("li", sourceBadge(one.signal), worded(one.title), " ", countLink(one.runs, { ...state, pattern: one.id }, counted(one.runs, "run")), " ", ignoreButton(one));
  return h(`article.pattern.${isCause ? "" : "leftover"}`,
    h("span.rank", isCause && !ignoredIds.has(pattern.id) && String(rank + 1)),
    h("div",
      h("h3", sourceBadge(pattern.signal), h("a.title", { href: listLink(state) }, worded(pattern.title)), trend(pattern)),
      isCause && example(pattern.examples[0], state),
      pattern.members.length && [members, paged(members, pattern.members, member, 4, 50)],
      isCause && h("div.actions", countLink(pattern.runs, state, `${number(pattern.runs)} ${summary.failures ? "flagged or failed" : "flagged"}`), toolChips(pattern, state))),
    h("div.side", patternRates(pattern), isCause && ignoreButton(pattern)));
}

const ignoreButton = ({ id, title }) => copyButton("Copy id", "Copy a line for the file that --ignore reads", () => `${id}  # ${title}`);

function patternsCard() {
  const { patterns, ignored, unmatched } = summary;
  const gone = summary.gone.filter((pattern) => pattern.trend);
  const aside = (some, name, make) => {
    const inner = h("div");
    return some.length && h("details.aside", h("summary", counted(some.length, "pattern") + name), inner, paged(inner, some, make, 20));
  };
  return card("What to fix first", patternsAbout(),
    h("div.patterns", patterns.map(patternItem)),
    aside(ignored, " ignored", patternItem),
    aside(gone, " of the baseline not seen here", (pattern) => h("p.gone", worded(pattern.title), " ", trend(pattern))),
    aside(unmatched, " of the baseline or the list to ignore that could not be matched", (words) => h("p.gone", worded(words))));
}

function patternsAbout() {
  if (!summary.patterns.length) return suspected.length ? "Every pattern in these runs is ignored." : "No run was flagged or is known to have failed.";
  const having = (trend) => number(summary.patterns.filter((pattern) => pattern.trend === trend).length);
  const counting = summary.trends_of_flagged_only && summary.unflagged_failures ? " Shares count flagged runs only, as the two batches are not both graded." : "";
  return [
    `Each run counts under one cause. ${summary.failures && successes ? "First come the causes that are most common in failures and least in successes. " : ""}`,
    summary.baseline_runs && `Against a baseline of ${counted(summary.baseline_runs, "run")}, and beyond chance: ${having("new")} new, ${having("growing")} growing.${counting}`,
  ];
}

/** "18 of 22 failures never call `x`; 15 of 18 successes do". Where failures lack a thing, successes are counted for having it. */
function contrastSentence({ sentence }, contrast) {
  const parts = /^(.*?)([\d,]+) of ([\d,]+)( failures (never |do not )?.*; )([\d,]+) of ([\d,]+)( successes .*)$/.exec(sentence);
  if (!parts) return worded(sentence);
  const [, scope, some, failures, claim, never, others, all, ending] = parts;
  const counts = (part, whole, show, holds) => [countLink(part !== "0", { contrast, show, holds }, part), " of ", countLink(true, { contrast, show }, whole)];
  return [scope, counts(some, failures, "failed", "yes"), worded(claim), counts(others, all, "succeeded", never ? "no" : "yes"), ending];
}

function contrastsCard() {
  const item = (contrast, place) => h("li.contrast", contrastSentence(contrast, String(place)), " ", h("span.muted.whole", `(p = ${+contrast.p.toPrecision(2)})`));
  const about = "Compared with successes of the same or similar tasks. A contrast is a lead to follow, and need not be the cause.";
  return overview.contrasts.length && card("What sets the failures apart", about, h("ul.contrasts", overview.contrasts.map(item)));
}
