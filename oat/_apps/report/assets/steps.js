// One step of a run, beside its partner in a success.

const STATUSES = { same: "=", paired: "≈", changed: "≠", extra: "+", missing: "−" };

/** `pair` has status, index, otherIndex, ours, theirs and the paths of the arguments that differ. */
function stepRow(pair, state, onselect) {
  const { status, index, ours, theirs } = pair;
  const side = (step, place, absent) => (step ? gist(step, place) : h("span.absent", absent));
  const element = h(`details.step.${status ?? ""}.${ours?.flagged ? "flagged" : ""}`, { id: ours && `step-${index}` },
    h("summary.sides", { onfocus: onselect },
      h("span.ours", side(ours, index, "not in this run"), ours && score(ours.score, ours.flagged)),
      status && h("span.status", h("b", { "aria-hidden": "true" }, STATUSES[status]), status),
      status && h("span.theirs", side(theirs, pair.otherIndex, "not in the success"))));
  // A long run has thousands of steps, so each is drawn when it is first opened.
  let isDrawn = false;
  element.show = (isOpen) => {
    if (isOpen && !isDrawn) {
      isDrawn = true;
      const bodies = [h("div.ours", ours && stepBody(ours, theirs, pair.paths)), status && [h("div"), h("div.theirs", theirs && stepBody(theirs, ours, pair.paths))]];
      element.append(ours ? reasons(ours, state) : "", h(`div.sides.bodies.${theirs ? "" : "alone"}`, bodies));
    }
    element.open = isOpen;
  };
  element.addEventListener("toggle", () => element.show(element.open));
  return element;
}

function gist(step, index) {
  const calls = step.calls ?? [];
  const failed = calls.find((call) => call.error);
  const names = [...new Set(calls.map((call) => call.name))].join(", ");
  const words = calls.length ? calls.flatMap((call) => call.values.map(([, text]) => text.slice(0, 200))).join(", ") : step.text || step.reasoning || "";
  return [
    h("span.index", String(index)),
    h("span.gist",
      h("span.clipped",
        step.agent && h("b.agent", step.agent),
        names && h("b.tool", names),
        h(`span.words.${calls.length ? "mono" : ""}`, words.slice(0, 300))),
      failed && h("span.words.clipped.failure", `✕ ${(failed.result || "error").slice(0, 300)}`),
      step.reply && h("span.words.clipped.muted", `↩ ${step.reply.slice(0, 300)}`)),
  ];
}

function reasons(step, state) {
  if (!step.reasons && !step.flagged) return "";
  const pattern = patternsById.get(step.pattern);
  const precedents = (step.precedents ?? []).map(([run, index]) => `${run} step ${index}`).join(", ");
  return h("div.why",
    !step.flagged && h("p.muted", "The highest step of this run, though not flagged."),
    h("ul", (step.reasons ?? [pattern.title]).map((reason) => h("li", worded(reason)))),
    h("p.muted",
      pattern?.runs > 1 && [h("a", { href: listLink({ pattern: pattern.id, sort: state.sort }) }, `${counted(pattern.runs, "run")} share this pattern`), precedents && " · "],
      precedents && `Nearest steps in successes: ${precedents}`));
}

const part = (label, content) => h("div.part", h("span.label", label), content);

function stepBody(step, other, paths) {
  // The line above already names a lone call.
  const isLone = step.calls?.length === 1 && !step.text && !step.reasoning;
  return [
    step.reasoning && part("thinks", folded("muted", step.reasoning)),
    step.text && part("says", folded("", step.text)),
    (step.calls ?? []).map((call) => [
      isLone
        ? call.values.length && part("with", argumentList(call, other, paths))
        : part("calls", h("div", h("b.tool", call.name), argumentList(call, other, paths))),
      part(call.error ? "error" : "gets", call.result ? folded("output", call.result) : h("span.absent", call.result === null ? "no answer" : "empty")),
    ]),
    step.moreCalls && part("", h("span.absent", `${counted(step.moreCalls, "more call")} left out`)),
    step.reply && part("reply", folded("reply", step.reply)),
  ];
}

const pathOf = (label) => label.replace(/\[\d+\]/g, "");

/** Scoring says which arguments differ, whatever a list's order. Within a list, only the items the other side lacks are marked. */
function argumentList(call, other, paths) {
  const partners = (other?.calls ?? []).filter(({ name }) => name === call.name).flatMap(({ values }) => values);
  const at = (values, path) => values.filter(([label]) => pathOf(label) === path).map(([, text]) => text);
  return valueList(call.values, (label, text) => {
    const path = pathOf(label);
    if (!paths.includes(path) || !partners.length) return null;
    const [ours, theirs] = [at(call.values, path), at(partners, path)];
    const times = (texts) => texts.filter((one) => one === text).length;
    const isHidden = text.includes("[masked]");
    if (times(ours) <= times(theirs) && !isHidden) return null;
    return marked(text, ours.length === 1 && theirs.length === 1 && !isHidden ? theirs[0] : "");
  });
}

function valueList(values, mark = () => null) {
  return h("dl.values", values.map(([label, text]) => {
    const content = mark(label, text);
    return h(`div.${content ? "differs" : ""}`, h("dt", label), h("dd", folded("", text, content ?? text)));
  }));
}

/** Mark what lies between the words that both texts start and end with. */
function marked(text, other) {
  const [ours, theirs] = [text, other].map((whole) => whole.split(/(\s+)/));
  const shared = Math.min(ours.length, theirs.length);
  let [head, tail] = [0, 0];
  while (head < shared && ours[head] === theirs[head]) head += 1;
  while (head + tail < shared && ours.at(-1 - tail) === theirs.at(-1 - tail)) tail += 1;
  const middle = ours.slice(head, ours.length - tail).join("");
  return [ours.slice(0, head).join(""), middle && h("mark", middle), ours.slice(ours.length - tail).join("")];
}
