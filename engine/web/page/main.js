// Ties the parts together: where the data comes from, the theme, the search and the keys.
"use strict";

/**
 * A report's data, or null for a live page.
 * @type {{view: Changes, details: Record<string, Detail>} | null}
 */
const report = JSON.parse(byId("data").textContent ?? "null");

/** @param {string} route */
async function ask(route) {
  const token = new URLSearchParams(location.search).get("token");
  const limit = new AbortController();
  // The first answer about a large campaign takes long.
  setTimeout(() => limit.abort(), campaign.view.version > 0 ? 15 * SECOND : 2 * MINUTE);
  const response = await fetch(route, { headers: { Authorization: `Bearer ${token}` }, signal: limit.signal });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** @param {unknown} error */
const reasonOf = (error) =>
  error instanceof TypeError || error instanceof DOMException
    ? "stint ui does not answer. Has it or the ssh tunnel ended, or stalled?"
    : /** @type {Error} */ (error).message;

const grid = new Grid();
const timeline = new Timeline();
const panel = new Panel(async (name) =>
  report ? report.details[name] : ask(`api/job?name=${encodeURIComponent(name)}`),
);
const search = /** @type {HTMLInputElement} */ (byId("search"));

function redraw() {
  if (byId("main").hidden) return;
  showSummary();
  grid.draw();
  showSections();
  timeline.draw();
  showPlots();
  showFigures();
  showEvents();
}

const jobInAddress = () =>
  campaign.view.graph.names.findIndex((name) => encodeURIComponent(name) === location.hash.slice(1));

function followAddress() {
  if (!location.hash) return panel.close(false);
  const job = jobInAddress();
  if (job >= 0) return panel.open(job);
  panel.showUnknown(location.hash.slice(1));
}

/** @param {Changes} changes */
function takeIn(changes) {
  campaign.apply(changes);
  byId("main").hidden = false;
  show(
    byId("freshness"),
    report ? `as of ${localTime(campaign.view.now)}` : `live, ${localTime(campaign.view.now).slice(11)}`,
  );
  // A reload numbers the jobs anew.
  if (changes.graph) {
    followAddress();
  }
  if (changes.jobs) redraw();
  else showSummary();
  if (!changes.jobs && ["running", "stopped"].includes(campaign.view.status.state)) timeline.draw();
  if (!changes.graph && (changes.jobs || campaign.state(panel.job) !== "completed")) panel.refresh(asUpdate);
}

async function follow() {
  for (let isFirst = true; ; isFirst = false) {
    const changes =
      (isFirst || !document.hidden) &&
      (await ask(`api/view?since=${campaign.view.version}`).catch((error) => {
        const asOf = campaign.view.now ? localTime(campaign.view.now) : "";
        show(byId("freshness"), "out of date");
        show(byId("trouble"), reasonOf(error), asOf && ` This page is as of ${asOf}.`);
        byId("trouble").hidden = false;
      }));
    if (changes) {
      byId("trouble").hidden = true;
      asUpdate(() => takeIn(changes));
    }
    await new Promise((wake) => setTimeout(wake, 2 * SECOND));
  }
}

/** @param {boolean} isDark */
function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  show(byId("theme"), isDark ? "Light" : "Dark");
  redraw();
}

function toggleTheme() {
  setTheme(document.documentElement.dataset.theme !== "dark");
  // Unlike local storage, a cookie outlasts a change of port.
  document.cookie = `stint-theme=${document.documentElement.dataset.theme}; max-age=31536000; samesite=strict`;
}

/** The jobs whose names hold each word of the search. A * parts words too. */
function found() {
  const words = search.value.toLowerCase().split(/[\s*]+/);
  const jobs = [];
  for (const [job, name] of campaign.view.graph.names.entries()) {
    const plain = name.toLowerCase();
    if (words.every((word) => plain.includes(word))) jobs.push(job);
  }
  return jobs;
}

function openNextInTrouble() {
  const count = campaign.urgency.length;
  for (let step = 1; step <= count; ++step) {
    const job = (panel.job + step) % count;
    if (campaign.urgency[job] <= BY_URGENCY.indexOf("held")) return panel.open(job);
  }
  show(byId("spoken"), "No job has failed or is held.");
}

search.addEventListener("input", () => (search.value.trim() ? panel.showFound(found()) : panel.close()));
byId("search-form").addEventListener("submit", (event) => {
  event.preventDefault();
  const exact = campaign.view.graph.names.indexOf(search.value.trim());
  panel.open(exact >= 0 ? exact : (mostUrgentFirst(found())[0] ?? -1));
});
byId("theme").addEventListener("click", toggleTheme);
search.addEventListener("keydown", (event) => {
  /** @type {HTMLElement | null} */
  const first = panel.parts.jobs.querySelector(".job");
  if (!first || panel.job >= 0 || !(event.key === "ArrowDown" || (event.key === "Tab" && !event.shiftKey))) return;
  event.preventDefault();
  first.focus();
});
addEventListener("hashchange", followAddress);
addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    panel.close();
    // Or the next key would be typed into the search.
    if (document.activeElement === search) grid.canvas.focus({ preventScroll: true });
  }
  /** @type {Record<string, () => void>} */
  const actions = {
    "/": () => (search.focus(), search.select()),
    g: () => grid.canvas.focus(),
    n: openNextInTrouble,
    t: toggleTheme,
  };
  if (!actions[event.key] || event.target === search || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  actions[event.key]();
});

// The panel begins below the header, which grows as its words wrap.
new ResizeObserver(() =>
  document.documentElement.style.setProperty("--header", `${byId("top").offsetHeight}px`),
).observe(byId("top"));

let drawnWidth = 0;
new ResizeObserver(() => {
  const isNew = drawnWidth > 0 && drawnWidth !== byId("main").clientWidth;
  drawnWidth = byId("main").clientWidth;
  if (isNew) requestAnimationFrame(redraw);
}).observe(byId("main"));

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
setTheme(document.cookie.includes("stint-theme=") ? document.cookie.includes("stint-theme=dark") : prefersDark.matches);
if (report) takeIn(report.view);
else follow();
