// One run: its steps, their reasons, and the nearest success.

/** Null until the reader chooses. Till then the success is shown, unless it is another agent's. */
let comparing = null;

function runView(state) {
  const row = rowsById.get(state.run);
  if (!row) {
    const back = h("a", { href: listLink({}) }, "List the runs");
    return { name: "No such run", content: [h("h1", "No such run"), h("p.lede", `This report has no run called ${state.run}. `, back)] };
  }
  const list = matching(state);
  const place = list.indexOf(row);
  const visit = (other, step) => other && (location.hash = runLink(other, state, step));
  const keys = { "]": () => visit(list[place + 1]), "[": () => visit(list[place - 1]), Escape: () => (location.hash = listLink(state)) };
  function leave(way) {
    const other = nextSuspected(list, place, way);
    const suspects = other?.hasDetail ? suspectsOf(block(`run-${other.place}`), other) : [];
    visit(other, suspects.at(way > 0 ? 0 : -1));
  }
  const detail = block(`run-${row.place}`);
  const head = [
    h("div.crumbs",
      h("a", { href: listLink(state) }, "← Runs"),
      h("h1", { title: row.id }, row.id),
      h(`span.badge.${row.flagged ? "new" : ""}`, row.flagged ? "⚑ flagged" : "not flagged"),
      h("span.muted.clipped.within", worded(patternsById.get(state.pattern)?.title ?? "")),
      place >= 0 && h("span.muted", `${number(place + 1)} of ${number(list.length)}`),
      button(["Previous", h("span.wide", " run")], keys["["], { disabled: place <= 0 }),
      button(["Next", h("span.wide", " run")], keys["]"], { disabled: place === list.length - 1 })),
    h("p.lede", facts(row).filter(Boolean).join(" · "), row.isSuspected && !row.reasons.length && h("b", " · No specific evidence of what went wrong")),
  ];
  const steps = !detail ? summaryOnly(row, leave) : (detail.episode ? episodeView : stepsView)(row, detail, state, leave);
  const marking = markBar(row, steps.step);
  return {
    ...steps,
    name: row.id,
    keys: { ...keys, ...marking.keys, ...steps.keys },
    refresh: marking.refresh,
    content: [head, detail && taskCard(row, detail), steps.content, marking.element],
  };
}

/** The steps that a run opens on: those that are flagged or that a reason points at, or else the highest. */
function suspectsOf(detail, row) {
  const found = new Set([...row.reasons.map(({ step }) => step), ...(detail.steps ?? []).flatMap((step, index) => (step.flagged ? [index] : []))]);
  return found.size && detail.steps ? [...found].sort((a, b) => a - b) : [row.suspect];
}

const facts = (row) => [
  `Score ${row.score.toFixed(1)}`,
  row.calibrated === false ? "not calibrated" : `p = ${row.p}`,
  counted(row.steps, "step"),
  row.task_id && `task ${row.task_id.length > 40 ? `${row.task_id.slice(0, 12)}…` : row.task_id}`,
  outcome(row) && `graded as ${outcome(row)}`,
];

function summaryOnly(row, leave) {
  const reason = ({ step, text }) => h("li", `Step ${step}: `, worded(text));
  return {
    keys: { n: () => leave(1), p: () => leave(-1) },
    step: () => row.reasons[0]?.step,
    content: h("section.card",
      part("task", h("div.text", row.task)),
      part("steps", strip(row)),
      row.reasons.length && part("why", h("ul", row.reasons.map(reason))),
      detailNote(),
      commandNote("This run is not among them. To see its suspect steps:", row)),
  };
}

function taskCard(row, detail) {
  const { task, isTaskCut, metadata, steps } = detail;
  const quotes = steps ? quotesIn(quotesOf(steps, suspectsOf(detail, row)), "task") : [];
  return (task || metadata.length) && h("section.card.task", { id: "task", tabindex: -1 },
    textPart("task", "", task, quotes),
    isTaskCut && commandNote("The task is cut here. To print all of it:", row, 0),
    metadata.length && h("details.aside", h("summary", "Metadata"), valueList(metadata)));
}

function pairsOf({ steps, comparison }, isCompared) {
  if (!isCompared) return steps.map((ours, index) => ({ anchor: String(index), index, ours, counterparts: [] }));
  return comparison.rows.map(([status, index, otherIndex, counterparts]) => {
    const [ours, theirs] = [steps[index], comparison.steps[otherIndex]];
    // Only arguments are compared, so two messages are not called the same unless their words are.
    const isWordedOtherwise = status === "same" && !ours.calls && (ours.text !== theirs.text || ours.reply !== theirs.reply);
    const anchor = ours ? String(index) : `s${otherIndex}`;
    return { anchor, status: isWordedOtherwise ? "paired" : status, index, otherIndex, counterparts, ours, theirs };
  });
}

const copyLinkButton = (hash) => copyButton("Copy link", "Copy the address of this run and step", () => location.href.split("#")[0] + hash());

function scoreBars(steps, onclick) {
  return steps.map((step, index) =>
    h(`span.${step.flagged ? "hot" : ""}`, {
      title: `Step ${index}: ${step.score.toFixed(1)}`,
      style: { "--height": `${8 + 92 * Math.sqrt(Math.min(1, step.score / (4 * threshold)))}%` },
      onclick: () => onclick(index),
    }));
}

function stepsView(row, detail, state, leave) {
  const { comparison } = detail;
  const namesSuccess = (anchor) => /^s\d+$/.test(anchor) && Boolean(comparison?.steps[anchor.slice(1)]);
  const isCompared = Boolean(comparison) && (namesSuccess(state.step) || (comparing ?? detail.isExample));
  const suspects = suspectsOf(detail, row);
  const run = { ...detail, row, quotes: quotesOf(detail.steps, suspects), link: (anchor) => runLink(row, state, anchor) };
  const pairs = pairsOf(detail, isCompared);
  const nearest = detail.nearest.map(nearestRow);
  const elements = [...pairs.map((pair) => stepRow(pair, run)), ...nearest];
  const anchors = [...pairs.map((pair) => pair.anchor), ...nearest.map((_, place) => `n${place}`)];
  // A step of the success that has a partner shares its row.
  const placeOf = (anchor) => (namesSuccess(anchor) ? pairs.findIndex((pair) => `s${pair.otherIndex}` === anchor) : anchors.indexOf(String(anchor)));
  const bars = scoreBars(detail.steps, go);
  let current = -1;

  function select(place) {
    for (const chosen of document.querySelectorAll(".current")) chosen.classList.remove("current");
    current = place;
    bars[pairs[place]?.index]?.classList.add("current");
    elements[place].classList.add("current");
    remember(run.link(anchors[place]));
  }
  /** Open a row and bring it into view. False if the view has no such row. */
  function go(anchor) {
    if (anchor === "task" && byId("task")) {
      scrollTo(0, 0);
      byId("task").focus({ preventScroll: true });
      return true;
    }
    const element = elements[placeOf(anchor)];
    if (!element) return false;
    element.show(true);
    element.firstChild.focus({ preventScroll: true });
    touched = element;
    select(placeOf(anchor));
    const { top, bottom } = element.getBoundingClientRect();
    const covered = parseFloat(getComputedStyle(document.documentElement).scrollPaddingTop);
    if (top < covered || bottom > document.querySelector(".marking").getBoundingClientRect().top) element.scrollIntoView();
    return true;
  }
  function move(way) {
    const next = way > 0 ? suspects.find((index) => placeOf(index) > current) : suspects.findLast((index) => current < 0 || placeOf(index) < current);
    if (next === undefined) leave(way);
    else go(next);
  }
  function openAll() {
    const isOpen = elements.some((element) => !element.open);
    for (const element of elements) element.show(isOpen);
    byId("open-all").textContent = isOpen ? "Fold all" : "Open all";
    elements[current]?.scrollIntoView();
  }
  function compare() {
    comparing = !isCompared;
    redraw({ ...state, step: current < 0 ? null : pairs.slice(0, current + 1).findLast((pair) => pair.ours)?.anchor });
  }
  const missing = row.reasons.length ? detail.missing.slice(0, 3).map(([index]) => `s${index}`) : [];
  const isAccused = row.isSuspected || row.reasons.length;
  for (const anchor of isAccused ? [...suspects.slice(0, 50), ...missing] : []) elements[placeOf(anchor)]?.show(true);
  for (const { step } of run.quotes.slice(0, 50)) {
    elements[placeOf(step)]?.show(true);
    elements[placeOf(step)]?.classList.add("quoted");
  }
  const isSame = (place) => pairs[place].status === "same" && !elements[place].open && marks.get(row.key)?.step !== pairs[place].index;

  const keys = { n: () => move(1), p: () => move(-1), e: openAll, c: compare };
  const toolbar = h("div.toolbar",
    h("div.bars", { "aria-hidden": "true" }, bars),
    button(["Previous suspect ", h("kbd", "p")], keys.p),
    button(["Next suspect ", h("kbd", "n")], keys.n),
    button("Open all", openAll, { id: "open-all" }),
    comparison && button(`${isCompared ? "Hide" : "Show"} ${referenceRun}`, compare),
    copyLinkButton(() => link({ run: row.id, step: anchors[current], ...filtersOf(state) })));
  const whose = comparison?.sameTask ? "the same task" : "another task";
  const titles = isCompared && h("div.sides.titles",
    h("b", "This run"),
    h("span"),
    h("span.clipped", { title: `${comparison.id}\n${comparison.task}` }, h("b", `Nearest ${referenceRun}`), `, of ${whose}`, h("span.muted", ` · ${comparison.id}`)));
  return {
    keys,
    go,
    items: ".step, .same-steps",
    touched: (element) => elements.includes(element) && select(elements.indexOf(element)),
    step: () => pairs[current]?.index,
    shown: () => go(state.step ?? row.reasons[0]?.step ?? (row.flagged ? row.suspect : null)),
    content: [
      h(`section.card.flush.${isCompared ? "compared" : ""}`, h("div.sticky", toolbar, titles), withSameFolded(elements.slice(0, pairs.length), isSame)),
      nearest.length && h("section.card.flush", h("h2.titles", `Nearest steps in other ${referenceRuns}`), nearest),
    ],
  };
}
