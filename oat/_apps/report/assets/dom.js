// Building elements. A string always becomes a text node: nothing in the page parses markup.

const byId = (id) => document.getElementById(id);

/** h("a.one.two", {href, onclick}, ...children). The attributes may be left out, and empty children are dropped. */
function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const isDrawn = ["svg", "path"].includes(tag);
  const element = isDrawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") for (const key in value) element.style.setProperty(key, value[key]);
    else if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  for (const name of classes) if (name) element.classList.add(name);
  return fill(element, rest);
}

function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

const number = new Intl.NumberFormat("en-US").format;
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;
const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : share < 1 && share > 0.995 ? ">99%" : `${Math.round(100 * share)}%`);
const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const largest = (values) => values.reduce((most, value) => Math.max(most, value), 0);
const button = (label, onclick, attributes = {}) => h("button", { type: "button", onclick, ...attributes }, label);
const meter = (share) => h("span.meter", share && h("span", { style: { width: `${Math.min(100, 100 * share)}%` } }));

const separated = (items, separator) => items.map((item, place) => [place > 0 && separator, item]);

/** Reasons and titles put names between backticks. */
const worded = (text) => text.split(/`([^`]+)`/).map((part, place) => (place % 2 ? h("code", part) : part));

/** The first few items, and a button that adds more. `make` is called only for those that are shown. */
function paged(container, items, make, first, step = first) {
  const more = button("", () => add(step)?.querySelector("a, summary")?.focus({ preventScroll: true }), { class: "more" });
  more.shown = 0;
  function add(count) {
    const made = items.slice(more.shown, more.shown + count).map((item) => make(item));
    container.append(...made);
    more.shown += made.length;
    const left = items.length - more.shown;
    more.hidden = !left;
    more.textContent = left > step ? `Show ${step} more of ${number(left)}` : `Show ${left} more`;
    return made[0];
  }
  add(first);
  return more;
}

let noticeTimer;

/** Say briefly why a key did nothing. */
function notice(text) {
  fill(byId("notice"), h("span", text));
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => fill(byId("notice")), 2500);
}

function copyButton(label, title, text) {
  const element = button(label, async () => {
    try {
      await navigator.clipboard.writeText(text());
      element.textContent = "Copied";
      setTimeout(() => (element.textContent = label), 1200);
    } catch {
      prompt("Copy this:", text());
    }
  }, { title });
  return element;
}
