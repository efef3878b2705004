// One step of a run, beside its partner in a success.
//
// Every row has an anchor, which an address can name: "3" is the run's step, "s3" the success's, and "n3" one of the
// nearest steps in other successes.

const STATUSES = { same: "=", paired: "≈", changed: "≠", extra: "+", missing: "−" };
const FIRST_CALLS = 12;

/** `pair` has anchor, status, index, otherIndex, ours, theirs and counterparts. `run` has what all rows share. */
function stepRow(pair, run) {
  const { anchor, status, index, ours, theirs, counterparts } = pair;
  const closest = counterparts.find(Boolean)?.[0];
  const absent = h("span.absent", closest === undefined ? `not in the ${referenceRun}` : `not here in the ${referenceRun}; closest is its step ${closest}`);
  return foldingRow(anchor, `${status ?? ""}.${ours?.flagged ? "flagged" : ""}`, () => (ours ? [why(pair, run), bodies(pair, run)] : onlyTheirs(theirs)),
    h("span.ours", ours ? [gist(ours, index), score(ours.score, ours.flagged)] : h("span.absent", "not in this run")),
    status && h("span.status", h("b", { "aria-hidden": "true" }, STATUSES[status]), status),
    status && h("span.theirs", theirs ? gist(theirs, pair.otherIndex) : absent));
}

const nearestRow = ([success, index, step], place) =>
  foldingRow(`n${place}`, "nearest", () => h("div.sides.bodies", h("div", wholeStep(step))), h("span", gist({ ...step, agent: success }, index)));

/** A long run has thousands of steps, so each is drawn when it is first opened. */
function foldingRow(anchor, kind, draw, ...heading) {
  const element = h(`details.step.${kind}`, { id: `step-${anchor}` }, h("summary.sides", heading));
  let isDrawn = false;
  element.show = (isOpen) => {
    if (isOpen && !isDrawn) element.append(h("div", draw()));
    isDrawn ||= isOpen;
    element.open = isOpen;
  };
  element.addEventListener("toggle", () => element.show(element.open));
  return element;
}

const valuesText = (calls) => calls.slice(0, 40).flatMap((call) => call.values.slice(0, 40).map(([, text]) => text.slice(0, 200))).join(", ").slice(0, 300);

function gist(step, index) {
  const calls = step.calls ?? [];
  const failed = calls.find((call) => call.error);
  const names = [...new Set(calls.map((call) => call.name))].join(", ");
  const words = calls.length ? valuesText(calls) : (step.text || step.reasoning || "").slice(0, 300);
  return [
    h("span.index", String(index)),
    h("span.gist",
      h("span.clipped",
        step.agent && h("b.agent", step.agent),
        names && h("b.tool", names),
        h(`span.words.${calls.length ? "mono" : ""}`, words)),
      failed && h("span.words.clipped.failure", `✕ ${(failed.result || "error").slice(0, 300)}`),
      step.reply && h("span.words.clipped.muted", `↩ ${step.reply.slice(0, 300)}`)),
  ];
}

/** A reason, with each mention of one of the run's steps as a link. Quotations and names are left alone. */
function linked(reason, run) {
  return reason.split(/(`[^`]+`|“[^”]*”|\bstep \d+\b)/).map((piece) => {
    const index = /^step (\d+)$/.exec(piece)?.[1];
    return index < run.row.steps ? h("a", { href: run.link(index) }, piece) : worded(piece);
  });
}

const separated = (items, separator) => items.map((item, place) => [place > 0 && separator, item]);

function why({ ours: step, index }, run) {
  if (!step.reasons && !step.flagged) return null;
  const pattern = patternsById.get(step.pattern);
  const precedent = ({ run: success, index, anchor }) => h(anchor ? "a" : "span", { href: anchor && run.link(anchor) }, `${success} step ${index}`);
  const notes = [
    !step.flagged && "The highest step of this run, though not flagged.",
    step.unspecific && "oat found no specific evidence against it: it ranks by its kind and place.",
  ];
  const links = [
    pattern?.runs > 1 && h("a", { href: listLink({ pattern: pattern.id }) }, `${counted(pattern.runs, "run")} share this pattern`),
    step.precedents && [`Nearest steps in ${referenceRuns}: `, separated(step.precedents.map(precedent), ", ")],
  ];
  // The page's warnings are out of sight by the time a link has scrolled to a step.
  const warning = overview.caveats[0]?.split(/(?<=\.) /)[0];
  return h("div.why",
    warning && h("p.caveat", "⚠ ", worded(sentence(warning))),
    notes.some(Boolean) && h("p.muted", notes.filter(Boolean).join(" ")),
    h("ul", (step.reasons ?? []).map((reason) => h("li", linked(reason, run)))),
    (index === run.suspect || /missing|lacks/.test(pattern?.title)) && missingCalls(run),
    h("p.muted", separated(links.filter(Boolean), " · ")));
}

/** The calls that the run never made stand beside the reasons, as their own rows may lie far away. */
function missingCalls({ missing, comparison, link }) {
  const item = ([index, place]) => {
    const call = comparison.steps[index].calls[place];
    return call && h("li",
      h("span.label", "− missing"),
      h("span", h("a.tool", { href: link(`s${index}`) }, call.name), " ", h("span.mono", valuesText([call])), h("span.muted", ` · step ${index} of the ${referenceRun}`)));
  };
  return missing.length && h("ul.lacking", missing.map(item));
}

const part = (label, content) => h("div.part", h("span.label", label), content);

const textPart = (label, kind, text, reasons = []) => text && part(label, folded(kind, text, withQuotations(text, reasons)));
const spoken = (step, reasons) => step && [textPart("thinks", "muted", step.reasoning, reasons), textPart("says", "", step.text, reasons)];
const replied = (step, reasons) => step && textPart("reply", "reply", step.reply, reasons);
const wholeStep = (step) => [spoken(step), (step.calls ?? []).map((call) => [callPart(call, step), resultPart(call)]), replied(step)];
const onlyTheirs = (step) => sides(null, wholeStep(step));

/** The line above a step already names its call, if that is all there is to it. `step` is left out to name it anyway. */
function callPart(call, step, marks) {
  const isLone = step?.calls.length === 1 && !step.text && !step.reasoning;
  if (isLone) return call.values.length && part("with", valueList(call.values, marks));
  return part("calls", h("div", h("b.tool", call.name), valueList(call.values, marks)));
}

function resultPart({ result, error }, reasons = []) {
  const absent = h("span.absent", result === null ? "no answer" : "empty");
  return part(error ? "error" : "gets", result ? folded("output", result, withQuotations(result, reasons)) : absent);
}

const isFilled = (content) => [content].flat(Infinity).some(Boolean);

/** A narrow screen stacks the two sides, and leaves out the success's where it `isEcho` of the run's. */
function sides(ours, theirs, isAlone = false, isEcho = false) {
  return (isFilled(ours) || isFilled(theirs)) && h(`div.sides.bodies.${isAlone ? "alone" : ""}`, h("div.ours", ours), h(`div.theirs.${isEcho ? "echo" : ""}`, theirs));
}

/** The parts of a step, each level with its counterpart. */
function bodies({ index, otherIndex, ours, theirs, counterparts }, run) {
  const reasons = ours.reasons ?? run.steps[run.suspect].reasons;
  const isAlone = !theirs && !counterparts.some(Boolean);
  const couples = (ours.calls ?? []).map((call, place) => {
    const [step, otherPlace, paths] = counterparts[place] ?? [];
    return { call, other: run.comparison?.steps[step]?.calls[otherPlace], step, paths: paths ?? [] };
  });
  const taken = new Set(couples.map(({ other }) => other));
  for (const other of theirs?.calls ?? []) if (!taken.has(other)) couples.push({ other, step: otherIndex, paths: [] });
  // Among many parallel calls, those that differ come first.
  const isSame = ({ call, other, paths }) => Number(Boolean(call && other && !paths.length));
  if (couples.length > FIRST_CALLS) couples.sort((a, b) => isSame(a) - isSame(b));
  function coupleRow({ call, other, step, paths }) {
    const marks = differingValues(call, other, paths);
    const elsewhere = other && step !== otherIndex && h("p.closest", `The ${referenceRun}'s closest call, at `, h("a", { href: run.link(`s${step}`) }, `its step ${step}`));
    const own = call ? callPart(call, ours, marks.ours) : part("calls", h("span.absent", "not in this step"));
    return h("div",
      sides([own, marks.isHidden && h("p.closest", HIDDEN_DIFFERENCE)], other && [callPart(other, elsewhere ? null : theirs, marks.theirs), elsewhere], isAlone),
      sides(call && resultPart(call, reasons), other && resultPart(other), isAlone, call?.result === other?.result));
  }
  const calls = h("div");
  const more = paged(calls, couples, coupleRow, FIRST_CALLS, 100);
  return [
    sides(spoken(ours, reasons), spoken(theirs), isAlone, ours.text === theirs?.text && ours.reasoning === theirs?.reasoning),
    calls,
    more,
    sides(replied(ours, reasons), replied(theirs), isAlone, ours.reply === theirs?.reply),
    ours.isCut && h("div.sides.alone", commandNote(`${ours.moreCalls ? `${counted(ours.moreCalls, "more call")} left out. ` : ""}This step is cut here. To print all of it:`, run.row, index)),
  ];
}

const HIDDEN_DIFFERENCE = "The difference lies in the middle of a long value, of which only the start and the end can be compared.";
const pathOf = (label) => label.replace(/\[\d+\]/g, "");

/**
 * For each side, a function from a value's place to its pieces, or to nothing where it is the same. Scoring says
 * which arguments differ, whatever a list's order. Within a list, only the items that the other side lacks are marked.
 */
function differingValues(call, other, paths) {
  const [ours, theirs] = [new Map(), new Map()];
  let isHidden = false;
  for (const path of paths) {
    const [own, stored] = [call, other].map(({ values }) => values.flatMap(([label, text], place) => (pathOf(label) === path ? [{ text, place }] : [])));
    if (own.length === 1 && stored.length === 1 && own[0].text !== stored[0].text) {
      const found = compared(own[0].text, stored[0].text);
      ours.set(own[0].place, found.ours);
      theirs.set(stored[0].place, found.theirs);
      isHidden ||= Boolean(found.isPartial) && !hasMark(found.ours) && !hasMark(found.theirs);
      continue;
    }
    for (const [marks, values, others] of [[ours, own, stored], [theirs, stored, own]]) {
      const times = (some, text) => some.filter((value) => value.text === text).length;
      const isOdd = ({ text }) => text.includes("[masked]") || times(values, text) > times(others, text);
      for (const { text, place } of values.filter(isOdd)) marks.set(place, [[text, true]]);
    }
  }
  return { ours: (place) => ours.get(place), theirs: (place) => theirs.get(place), isHidden };
}

function valueList(values, marks = () => null) {
  return h("dl.values", values.map(([label, text], place) => {
    const pieces = marks(place);
    return h(`div.${pieces ? "differs" : ""}`, h("dt", label), h("dd", folded("", text, pieces ?? undefined)));
  }));
}
