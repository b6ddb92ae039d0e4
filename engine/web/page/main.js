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
  const response = await fetch(route, { headers: { Authorization: `Bearer ${token}` } });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** @param {unknown} error */
const reasonOf = (error) =>
  error instanceof TypeError
    ? "stint ui does not answer. Has it or the ssh tunnel ended?"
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
    const job = location.hash ? jobInAddress() : -1;
    panel.close();
    panel.open(job);
  }
  if (changes.jobs) redraw();
  else showSummary();
  if (!changes.jobs && campaign.view.status.counts.running > 0) timeline.draw();
  if (!changes.graph && (changes.jobs || campaign.state(panel.job) === "running")) panel.refresh();
}

async function follow() {
  for (let isFirst = true; ; isFirst = false) {
    const changes =
      (isFirst || !document.hidden) &&
      (await ask(`api/view?since=${campaign.view.version}`).catch((error) => {
        show(byId("freshness"), "out of date");
        show(byId("trouble"), reasonOf(error));
        byId("trouble").hidden = false;
      }));
    if (changes) {
      byId("trouble").hidden = true;
      takeIn(changes);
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

const toggleTheme = () => setTheme(document.documentElement.dataset.theme !== "dark");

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
addEventListener("hashchange", () => panel.open(jobInAddress()));
addEventListener("keydown", (event) => {
  if (event.key === "Escape") return panel.close();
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

let drawnWidth = 0;
new ResizeObserver(() => {
  const isNew = drawnWidth > 0 && drawnWidth !== byId("main").clientWidth;
  drawnWidth = byId("main").clientWidth;
  if (isNew) requestAnimationFrame(redraw);
}).observe(byId("main"));

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
setTheme(prefersDark.matches);
if (report) takeIn(report.view);
else follow();
