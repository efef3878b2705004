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
  const flaggedNext = (way) => (way > 0 ? list.slice(place + 1) : list.slice(0, Math.max(0, place)).reverse()).find((other) => other.flagged);
  function leave(way) {
    const other = flaggedNext(way);
    const flags = other?.hasDetail ? flagsOf(block(`run-${other.place}`), other) : [];
    visit(other, flags.at(way > 0 ? 0 : -1));
  }
  const detail = block(`run-${row.place}`);
  const head = [
    h("div.crumbs",
      h("a", { href: listLink(state) }, "← Runs"),
      h("h1.clipped", row.id),
      h(`span.badge.${row.flagged ? "new" : ""}`, row.flagged ? "⚑ flagged" : "not flagged"),
      h("span.muted.clipped.within", worded(patternsById.get(state.pattern)?.title ?? "")),
      place >= 0 && h("span.muted", `${number(place + 1)} of ${number(list.length)}`),
      button("Previous run", keys["["], { disabled: place <= 0 }),
      button("Next run", keys["]"], { disabled: place === list.length - 1 })),
    h("p.lede", facts(row).filter(Boolean).join(" · ")),
  ];
  if (!detail) return { name: row.id, keys: { ...keys, n: () => leave(1), p: () => leave(-1) }, content: [head, summaryOnly(row)] };
  const steps = stepsView(row, detail, state, leave);
  return { ...steps, name: row.id, keys: { ...keys, ...steps.keys }, content: [head, taskCard(detail), steps.content] };
}

const flagsOf = (detail, row) => (row.flagged ? detail.steps.flatMap((step, index) => (step.flagged ? [index] : [])) : [row.suspect]);

const facts = (row) => [
  `Score ${row.score.toFixed(1)}`,
  overview.calibrated ? `p = ${row.p}` : "not calibrated",
  counted(row.steps, "step"),
  row.task_id && `task ${row.task_id.length > 40 ? `${row.task_id.slice(0, 12)}…` : row.task_id}`,
  outcome(row) && `graded as ${outcome(row)}`,
];

function summaryOnly(row) {
  const pattern = ([id, step]) => h("li", `Step ${step}: `, h("a", { href: listLink({ pattern: id }) }, worded(patternsById.get(id).title)));
  return h("section.card",
    part("task", h("div.text", row.task)),
    part("steps", strip(row)),
    row.reason && part("why", h("div", worded(row.reason), h("ul", [...row.patterns].map(pattern)))),
    detailNote(),
    h("p.muted", "This run is not among them. To see its steps, use ", h("code", "oat explain"), " with ", h("code", "--run"), " and its id."));
}

const taskCard = ({ task, metadata }) =>
  (task || metadata.length) && h("section.card.task",
    task && part("task", folded("", task)),
    metadata.length && h("details.aside", h("summary", "Metadata"), valueList(metadata)));

function pairsOf({ steps, comparison }, isCompared) {
  if (!isCompared) return steps.map((ours, index) => ({ index, ours, paths: [] }));
  return comparison.rows.map(([status, index, otherIndex, paths]) => {
    const [ours, theirs] = [steps[index], comparison.steps[otherIndex]];
    // Only arguments are compared, so two messages are not called the same unless their words are.
    const isWordedOtherwise = status === "same" && !ours.calls && ours.text !== theirs.text;
    return { status: isWordedOtherwise ? "paired" : status, index, otherIndex, paths, ours, theirs };
  });
}

function stepsView(row, detail, state, leave) {
  const { comparison } = detail;
  const isCompared = Boolean(comparison) && (comparing ?? (comparison.sameTask || overview.calibrated));
  const flags = flagsOf(detail, row);
  let current = detail.steps[state.step] && /^\d+$/.test(state.step) ? Number(state.step) : null;

  const bars = detail.steps.map((step, index) =>
    h(`span.${step.flagged ? "hot" : ""}`, {
      title: `Step ${index}: ${step.score.toFixed(1)}`,
      style: { "--height": `${8 + 92 * Math.sqrt(Math.min(1, step.score / (4 * threshold)))}%` },
      onclick: () => go(index),
    }));
  function select(index) {
    for (const chosen of document.querySelectorAll(".current")) chosen.classList.remove("current");
    current = index;
    bars[index].classList.add("current");
    byId(`step-${index}`).classList.add("current");
    remember(runLink(row, state, index));
  }
  function go(index) {
    const element = byId(`step-${index}`);
    element.show(true);
    element.firstChild.focus({ preventScroll: true });
    select(index);
    if (element.getBoundingClientRect().top < 160 || element.getBoundingClientRect().bottom > innerHeight) element.scrollIntoView();
  }
  const pairs = pairsOf(detail, isCompared);
  // Where a flag is about a call that was never made, the success's call is the thing to see.
  const told = flags.map((index) => detail.steps[index].reasons?.slice(0, 2)).join();
  const missed = pairs.filter(({ ours, theirs }) => !ours && theirs.calls?.some(({ name }) => told.includes(`\`${name}\``))).slice(0, 3);
  const elements = pairs.map((pair) => {
    const element = stepRow(pair, state, () => pair.ours && select(pair.index));
    element.show(flags.slice(0, 50).includes(pair.index) || missed.includes(pair));
    return element;
  });

  function move(way) {
    const next = way > 0 ? flags.find((index) => index > (current ?? -1)) : flags.findLast((index) => index < (current ?? Infinity));
    if (next === undefined) leave(way);
    else go(next);
  }
  function openAll() {
    const isOpen = elements.some((element) => !element.open);
    for (const element of elements) element.show(isOpen);
    byId("open-all").textContent = isOpen ? "Fold all" : "Open all";
    byId(`step-${current}`)?.scrollIntoView();
  }
  function compare() {
    comparing = !isCompared;
    draw({ ...state, step: current });
  }
  const keys = { n: () => move(1), p: () => move(-1), e: openAll, c: compare };
  const toolbar = h("div.toolbar",
    h("div.bars", { "aria-hidden": "true" }, bars),
    button(["Previous flag ", h("kbd", "p")], keys.p),
    button(["Next flag ", h("kbd", "n")], keys.n),
    button("Open all", openAll, { id: "open-all" }),
    comparison && button(isCompared ? "Hide success" : "Show success", compare),
    copyButton("Copy link", "Copy the address of this run and step", () => location.href));
  const likeness = comparison?.sameTask ? "the same task" : "another task, so expect differences";
  const titles = isCompared && h("div.sides.titles",
    h("b", "This run"),
    h("span"),
    h("span.clipped", { title: comparison.task }, h("b", "Nearest success "), comparison.id, h("span.muted", ` · ${likeness}`)));
  return {
    keys,
    stops: ".step > summary",
    shown: () => current !== null && go(current),
    content: h(`section.card.flush.${isCompared ? "compared" : ""}`, h("div.sticky", toolbar, titles), elements),
  };
}
