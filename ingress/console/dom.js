// Elements are built from nodes and never from markup, so stored text stays text.

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** `h("p.note", { title: "…" }, "text", child)`. The properties can be left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes.filter(Boolean));
  if (children[0]?.constructor === Object) {
    const { style, ...properties } = children.shift();
    Object.assign(element, properties);
    Object.assign(element.style, style);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...present(children));
  return element;
}

export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return fill(element, children);
}

const ICONS = {
  overview: "M3 12h4l3-7 4 14 3-7h4",
  workers: "M4 5h16v6H4zM4 13h16v6H4zM7.5 8h.01M7.5 16h.01",
  watchers: "M5 5a14 14 0 0 1 14 14M5 11a8 8 0 0 1 8 8M6 18h.01",
  incidents: "M12 4l9 16H3zM12 10v4M12 17h.01",
  knowledge: "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14zM16 16l4 4",
  register: "M4 8V4h4M16 4h4v4M20 16v4h-4M8 20H4v-4M9 10h.01M15 10h.01M9 14.5c1.8 1.6 4.2 1.6 6 0",
  chat: "M4 5h16v11h-9l-4 4v-4H4z",
  photo: "M4 5h16v14H4zM4 16l5-5 4 4 2-2 5 5M15 9h.01",
  check: "M5 12.5l4.5 4.5L19 7.5",
};

export const icon = (name) =>
  svg("svg", { viewBox: "0 0 24 24", class: "icon", "aria-hidden": true }, svg("path", { d: ICONS[name] }));

/** A sentence whose `quoted` parts are set as code. */
export const prose = (text) => text.split("`").map((part, n) => (n % 2 ? h("code", part) : part));

export const pill = (tone, text) => h(`span.pill.${tone}`, text);
export const problem = (error) => h("p.problem", { role: "alert" }, prose(error.message));

export const heading = (title, subtitle, ...controls) =>
  h("header", h("div", h("h1", title), h("p.muted", subtitle)), controls);

export const card = (title, ...children) => h("section.card", title && h("h2", title), children);

export const empty = (picture, title, advice) =>
  h(".empty", picture && icon(picture), h("strong", title), h("p.muted", prose(advice)));

/** Two lines in one cell or list item. */
export const stacked = (first, second) => h(".stacked", h("span", first), second && h("small", second));

/** A title that starts with `#` heads a column of numbers. */
export function table(titles, rows) {
  const cell = (tag, n, content) => h(titles[n].startsWith("#") ? `${tag}.number` : tag, content);
  const head = h(
    "tr",
    titles.map((title, n) => cell("th", n, title.replace("#", ""))),
  );
  const body = rows.map((row) =>
    h(
      "tr",
      row.map((content, n) => cell("td", n, content)),
    ),
  );
  return h(".scroll", h("table", h("thead", head), h("tbody", body)));
}

export function toast(text, tone = "") {
  const note = h(`p.${tone}`, prose(text));
  document.querySelector("#toasts").append(note);
  setTimeout(() => note.remove(), tone ? 12000 : 5000);
}

/** A button that is disabled while its work runs, and reports a failure. */
export function action(selector, label, work) {
  const button = h(`button${selector}`, { type: "button" }, label);
  button.onclick = async () => {
    button.disabled = true;
    await work().catch((error) => toast(error.message, "bad"));
    button.disabled = false;
  };
  return button;
}

/** An area that shows what the latest `load` gave, or why it failed. */
export function area(selector = "") {
  const element = h(`div.area${selector}`);
  let loads = 0;
  element.load = async (render) => {
    const mine = ++loads;
    element.ariaBusy = true;
    const content = await render().catch(problem);
    if (mine === loads) fill(element, content).ariaBusy = false;
  };
  return element;
}

/** Runs `work` once, when the element first comes near the screen. */
export function whenSeen(element, work) {
  const look = (entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    observer.disconnect();
    work();
  };
  const observer = new IntersectionObserver(look, { rootMargin: "200px" });
  observer.observe(element);
  return element;
}

/** An area that draws itself now, on `refresh`, and every few seconds while it is on screen. */
export function live(render, seconds = 10) {
  const element = area();
  element.refresh = () => element.load(render);
  const timer = setInterval(() => {
    const inUse = element.querySelector(":focus-visible") || !getSelection().isCollapsed;
    if (!element.isConnected) clearInterval(timer);
    // A new load would discard the answer that a slow one is still waiting for.
    else if (!document.hidden && !inUse && element.ariaBusy !== "true") element.refresh();
  }, seconds * 1000);
  element.refresh();
  return element;
}
