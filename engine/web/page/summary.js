// The parts that are text: the header, the tiles, what needs attention, the figures and the events.
"use strict";

/** @param {[state: string, count: number][]} counts */
function bar(counts) {
  const parts = counts.map(([tone, count]) => {
    const part = html("span", { tone });
    part.style.flex = String(count);
    return part;
  });
  return html("div", { class: "bar" }, ...parts);
}

/** @param {string} title @param {string} figure @param {string} unit @param {Child[]} more */
const tile = (title, figure, unit, ...more) =>
  html(
    "div",
    { class: "card" },
    html("h2", {}, title),
    html("p", { class: "figure" }, figure, html("small", {}, unit)),
    ...more,
  );

/** @param {string} text */
const remark = (text) => html("p", { class: "muted" }, text);

/** @param {number} coreHours @param {number} hours */
const costText = (coreHours, hours) =>
  campaign.hasCores() ? amount(coreHours) : hours > 0 ? spoken(hours * HOUR) : "–";

function progressTile() {
  const { counts, total } = campaign.view.status;
  const done = counts.completed + counts.skipped;
  /** @type {[string, number][]} */
  const parts = BY_PROGRESS.flatMap((state) => (counts[state] > 0 ? [[state, counts[state]]] : []));
  const key = legend(parts.map(([state, count]) => [state, `${WHOLE.format(count)} ${state}`]));
  const share = `${Math.floor((100 * done) / Math.max(total, 1))}%`;
  return tile("Progress", share, `of ${countOf(total, "job")}`, bar(parts), html("p", { class: "key" }, ...key));
}

function endTile() {
  const { now, status } = campaign.view;
  const last = status.last_completion;
  if (status.state === "completed" && last)
    return tile("Ended", localTime(last).slice(0, 10), "", remark(`at ${localTime(last).slice(11)}`));
  const pulse = remark(last ? `last job done ${spoken(now - Date.parse(last))} ago` : "no job has completed yet");
  if (!status.forecast) return tile("Time left", "–", "", pulse);
  const isHindered = !status.daemon || status.counts.failed + status.counts.held > 0;
  const until = isHindered ? "once all of it moves" : `until ${localTime(status.forecast.ends).slice(0, 16)}`;
  const { seconds_left, least_seconds, most_seconds } = status.forecast;
  const range = remark(`${spoken(least_seconds * SECOND)} to ${spoken(most_seconds * SECOND)}`);
  return tile("Time left", spoken(seconds_left * SECOND), "", range, remark(until), pulse);
}

function diskTile() {
  const { disk } = campaign.view.status;
  if (!disk) return null;
  return tile("Disk", sizeText(disk.used), `of ${sizeText(disk.budget)}`, remark(`${sizeText(disk.peak)} expected`));
}

function speedTile() {
  const { sypd, asypd, simulated_years } = campaign.view.stats.total;
  const years = remark(`${amount(simulated_years)} years simulated`);
  return sypd !== null && tile("Speed", amount(sypd), "SYPD", remark(`${amount(asypd)} actual, with queues`), years);
}

function costTiles() {
  const { total } = campaign.view.stats;
  const { budget } = campaign.view.status;
  const hasCores = campaign.hasCores();
  const cost = tile(
    hasCores ? "Cost" : "Run time",
    total.core_hours >= 1e5 ? COMPACT.format(total.core_hours) : costText(total.core_hours, total.run_hours),
    hasCores ? "core-h" : "",
    budget !== null && remark(`${Math.round((100 * total.core_hours) / Math.max(budget, 1e-9))}% of the budget`),
    total.core_hours_per_year !== null && remark(`${amount(total.core_hours_per_year)} per simulated year`),
  );
  const share = (hasCores ? total.lost_core_hours / total.core_hours : total.lost_hours / total.run_hours) || 0;
  const causes = Object.entries(total.lost).sort(([, a], [, b]) => b.core_hours - a.core_hours || b.hours - a.hours);
  const named = causes.map(([cause, { attempts }]) => `${WHOLE.format(attempts)}\u00a0${cause}`).join(", ");
  return [
    cost,
    tile(
      "Lost",
      `${(100 * share).toFixed(share > 0 ? 1 : 0)}%`,
      hasCores ? "of the cost" : "of it",
      remark(named || "no attempt has failed"),
    ),
  ];
}

function showAttention() {
  const MOST = 4;
  const { status } = campaign.view;
  /** @param {string} tone @param {Child[]} content */
  const item = (tone, ...content) => html("li", {}, swatch(tone), ...content);
  const items = status.notices.filter((text) => text !== status.standstill).map((text) => item("queued", message(text)));
  if (status.state === "stopped")
    items.unshift(
      item(
        "queued",
        html(
          "span",
          {},
          "No daemon is running. To go on: ",
          html("code", {}, `stint run ${shellWord(status.run_dir)}`),
        ),
      ),
    );
  for (const state of /** @type {const} */ (["held", "failed"])) {
    const own = status[state]
      .slice(0, MOST)
      .map(({ name, note }) => item(state, jobButton(name), message(`${state}: ${note}`)));
    if (status.counts[state] > MOST)
      own.push(
        item(state, `and ${WHOLE.format(status.counts[state] - MOST)} more ${state}; the key n goes through them`),
      );
    items.unshift(...own);
  }
  const tone = status.counts.failed > 0 ? "failed" : status.counts.held > 0 ? "held" : "queued";
  fill(byId("attention"), { tone }, []).hidden = items.length === 0;
  show(byId("attention"), html("ul", {}, ...items));
}

function showSummary() {
  const { name, state, daemon, standstill } = campaign.view.status;
  document.title = `${name}: ${state} · stint`;
  show(byId("name"), name);
  show(byId("standing"), pill(state === "stopped" || standstill ? "queued" : state, standstill ? "waiting" : state));
  byId("standstill").hidden = !standstill;
  show(byId("standstill"), standstill && message(standstill));
  show(byId("daemon"), daemon && `daemon ${daemon.pid} on ${daemon.host}`);
  show(byId("tiles"), progressTile(), endTile(), speedTile(), ...costTiles(), diskTile());
  showAttention();
}

function showFigures() {
  const { sections, wall_times, model, total } = campaign.view.stats;
  show(byId("model"), total.sypd !== null && `the campaign's speed is that of ${model.join(" + ")}`);
  const walls = new Map(wall_times.map((wall) => [wall.section, wall]));
  /** @param {number | null | undefined} seconds */
  const span = (seconds) => (seconds ? spoken(seconds * SECOND) : "–");
  /** @param {number | undefined} seconds */
  const wall = (seconds) =>
    seconds ? `${twoDigits(Math.floor(seconds / 3600))}:${twoDigits(Math.ceil((seconds % 3600) / 60))}` : "–";
  /** @type {[string, (of: Figures) => string][]} */
  const all = [
    ["Done", (of) => `${WHOLE.format(of.completed)} / ${WHOLE.format(of.jobs)}`],
    ["SYPD", (of) => amount(of.sypd)],
    ["Actual SYPD", (of) => amount(of.asypd)],
    ["Core-h a year", (of) => amount(of.core_hours_per_year)],
    [campaign.hasCores() ? "Core-h" : "Run time", (of) => costText(of.core_hours, of.run_hours)],
    ["Lost", (of) => costText(of.lost_core_hours, of.lost_hours)],
    ["Median queue", (of) => span(of.median_queue_seconds)],
    ["Longest run", (of) => span(walls.get(of.name)?.longest_run_seconds)],
    ["Wall time", (of) => wall(walls.get(of.name)?.asked_seconds)],
    ["Suggested", (of) => wall(walls.get(of.name)?.suggested_seconds)],
  ];
  const columns = all.filter(([, text]) => sections.some((of) => text(of) !== "–"));
  const head = html("tr", {}, html("th", {}, "Section"), ...columns.map(([title]) => html("th", {}, title)));
  const rows = sections.map((of) =>
    html("tr", {}, html("th", { scope: "row" }, of.name), ...columns.map(([, text]) => html("td", {}, text(of)))),
  );
  show(byId("figures"), html("table", {}, html("thead", {}, head), html("tbody", {}, ...rows)));
}

function showEvents() {
  const items = campaign.view.events.map(({ time, job, text }) =>
    html(
      "li",
      {},
      job && jobButton(job),
      html("p", {}, html("span", { class: "muted", title: localTime(time) }, localTime(time).slice(5, 16)), ` ${text}`),
    ),
  );
  show(byId("events"), ...items.reverse());
}
