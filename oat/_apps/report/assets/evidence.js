// Why a step is suspect: each reason, who gave it, and the places in the run that it quotes.

const SOURCES = new Map([["rule", "Rule"], ["judge", "Judge"]]);
const PARTS = { task: "the request", text: "the agent says", arguments: "the call", result: "the result", reply: "the reply" };

/** Only what is not oat's own evidence has a badge. */
const sourceBadge = (signal) => SOURCES.has(signal) && h(`span.badge.source.${signal}`, SOURCES.get(signal));

/** The quotes of the steps that a run opens on. */
const quotesOf = (steps, suspects) => suspects.flatMap((index) => steps[index].evidence ?? []).flatMap(({ quotes }) => quotes);
const quotesIn = (quotes, part, call) => quotes.filter((quote) => quote.part === part && (call === undefined || quote.call === call));

/** A reason, with each mention of one of the run's steps as a link. Quotations and names are left alone. */
function linked(reason, run) {
  return reason.split(/(`[^`]+`|“[^”]*”|\bstep \d+\b)/).map((piece) => {
    const index = /^step (\d+)$/.exec(piece)?.[1];
    return index < run.row.steps ? h("a", { href: run.link(index) }, piece) : worded(piece);
  });
}

function quoteItem({ step, part, text }, run) {
  const place = step === null ? PARTS.task : `step ${step}, ${PARTS[part]}`;
  return h("li", h("a", { href: run.link(step ?? "task") }, sentence(place)), h("blockquote", text));
}

function evidenceItem({ signal, title, reason, quotes }, run) {
  return h("li.evidence",
    h("b", sourceBadge(signal), worded(sentence(title))),
    h("p", linked(reason, run)),
    quotes.length && h("ul.quotes", quotes.map((quote) => quoteItem(quote, run))));
}

/** What the page may say of a step that has no evidence against it. It must not read as an accusation. */
function noEvidence(step, run) {
  const found = run.row.reasons.length ? "against this step" : "of what went wrong";
  const standing = step.flagged ? "It is flagged because it is unlike what is usual here." : "It scores highest in this run, which is no sign that it is wrong.";
  return h("p.unproven", `oat found no specific evidence ${found}. ${standing}`);
}

function why({ ours: step, index }, run) {
  const specific = (step.evidence ?? []).filter((evidence) => evidence.specific);
  const { row } = run;
  // What was unusual is told for a flagged step alone. Verdicts, on this run or on its like, are always told.
  const isVerdict = ({ signal }) => signal === "judge" || signal === "similar_failures";
  const remarks = (step.evidence ?? []).filter((evidence) => !evidence.specific && evidence.signal !== "none"
    && (isVerdict(evidence) || (!specific.length && step.flagged)));
  if (!specific.length && !remarks.length && !step.flagged && !(index === row.suspect && row.isSuspected)) return null;
  const pattern = index === row.reasons[0]?.step && patternsById.get(row.pattern);
  const precedent = ({ run: success, index, anchor }) => h(anchor ? "a" : "span", { href: anchor && run.link(anchor), title: success }, `${success.replace(/^.{2,}(.{24})$/su, "…$1")} step ${index}`);
  const links = [
    pattern?.runs > 1 && countLink(pattern.runs, { pattern: pattern.id, show: "suspected" }, `${counted(pattern.runs, "flagged or failed run")} have this cause`),
    step.precedents && [`Nearest steps in ${referenceRuns}: `, separated(step.precedents.map(precedent), ", ")],
  ];
  return h("div.why",
    specific.some((evidence) => !isVerdict(evidence)) && !row.flagged && h("p.unproven", "This run is not flagged: what follows was not enough to set it apart."),
    specific.length ? h("ul.reasons", specific.map((evidence) => evidenceItem(evidence, run))) : noEvidence(step, run),
    remarks.map(({ signal, reason }) => h("p.muted", sourceBadge(signal), linked(reason, run))),
    specific.length && index === row.suspect && missingCalls(run),
    h("p.muted", separated(links.filter(Boolean), " · ")));
}

/** The calls that the run never made stand beside the reasons, as their own rows may lie far away. */
function missingCalls({ missing, comparison, link }) {
  const item = ([index, place]) => {
    const call = comparison.steps[index].calls[place];
    return h("li",
      h("span.label", "− missing"),
      h("span", h("a.tool", { href: link(`s${index}`) }, call.name), " ", h("span.mono", valuesText([call])), h("span.muted", ` · step ${index} of the ${referenceRun}`)));
  };
  const list = h("ul.lacking");
  return missing.length && [list, paged(list, missing.filter(([index, place]) => comparison.steps[index].calls[place]), item, 3, 20)];
}
