// The side panel: one job's "why", attempts and log, or what a search has found.
"use strict";

/**
 * @typedef {{number: number, outcome: string, queued: string, started: string, ended: string | null,
 *   slurm_id?: string | null, nodes?: string | null, cores?: number, account?: string | null, detail?: string,
 *   log_tail?: string}} AttemptDetail
 * @typedef {{count: number, first: number[]}} Relatives
 * @typedef {{root: string, kind: string, text: string, remedy: string | null, other_roots: string[]}} Why
 * @typedef {{state: string, attempts: AttemptDetail[], why?: Why, parents?: Relatives, children?: Relatives,
 *   wrapper?: string, decisions?: string[], files?: {count: number, first: {path: string, size: number}[]}}} Detail
 */

/** @param {string} name @param {number[]} among */
const jobButton = (name, among = []) =>
  html(
    "button",
    {
      type: "button",
      class: "job",
      "data-key": name,
      click: () => panel.open(campaign.view.graph.names.indexOf(name), among),
    },
    name,
  );

/** @param {string} title @param {number[]} jobs @param {number} count @param {number[]} among */
function jobList(title, jobs, count = jobs.length, among = []) {
  const items = jobs
    .slice(0, 40)
    .map((job) =>
      html("li", { title: campaign.state(job) }, swatch(campaign.state(job)), jobButton(campaign.name(job), among)),
    );
  if (count > items.length)
    items.push(html("li", { class: "muted" }, `and ${WHOLE.format(count - items.length)} more`));
  return count > 0 ? [html("h3", {}, title), html("ul", { class: "jobs" }, ...items)] : [];
}

/** @param {number[]} jobs */
const mostUrgentFirst = (jobs) => [...jobs].sort((a, b) => campaign.urgency[a] - campaign.urgency[b]);

/**
 * What the page knows of a job that a report has no room for.
 * @param {number} job @returns {Detail}
 */
function outline(job) {
  /** @param {number} time */
  const iso = (time) => new Date(time).toISOString();
  const attempts = campaign.attempts[job].map((each, i) => ({
    number: i + 1,
    outcome: each.outcome,
    queued: iso(each.queued),
    started: iso(each.started),
    ended: each.outcome === "running" ? null : iso(endOf(each)),
  }));
  return { state: campaign.state(job), attempts };
}

class Panel {
  element = byId("panel");
  /** Each is redrawn only when it changes, so that a growing log leaves the rest alone. */
  parts = {
    head: html("div", { class: "heading" }),
    why: html("div"),
    attempts: html("div"),
    log: html("div"),
    seal: html("div"),
    jobs: html("div"),
  };
  job = -1;
  /**
   * The jobs that it was chosen from.
   * @type {number[]}
   */
  among = [];
  /** The attempt whose log is shown, or 0 for the last. */
  number = 0;
  /** @type {Element | null} */
  opener = null;

  /** @param {(name: string) => Promise<Detail | undefined>} load */
  constructor(load) {
    this.load = load;
    this.element.append(...Object.values(this.parts));
  }

  /** @param {string} title @param {Child} badge */
  showHead(title, badge = null) {
    const close = html(
      "button",
      { type: "button", class: "close", "data-key": "close", click: () => this.close() },
      "Close",
    );
    show(this.parts.head, html("h2", {}, title), badge, close);
  }

  /** @param {number} job @param {boolean} movesAddress */
  reveal(job, movesAddress = true) {
    if (!this.element.contains(document.activeElement)) this.opener = document.activeElement;
    this.job = job;
    this.number = 0;
    this.element.hidden = false;
    for (const part of Object.values(this.parts)) show(part);
    const hash = job < 0 ? "" : `#${encodeURIComponent(campaign.name(job))}`;
    if (movesAddress && hash !== location.hash) history.pushState(null, "", location.href.split("#")[0] + hash);
  }

  /** @param {number} job @param {number[]} among */
  open(job, among = []) {
    if (job < 0) return;
    this.reveal(job);
    this.among = among;
    this.showHead(campaign.name(job));
    this.element.focus({ preventScroll: true });
    showTip("");
    grid.drawCursor();
    this.refresh();
  }

  /**
   * Opens the most urgent of `chosen`.
   * @param {number[]} jobs @param {number[]} chosen
   */
  openAmong(jobs, chosen = jobs) {
    this.open(mostUrgentFirst(chosen)[0] ?? -1, jobs);
  }

  /** @param {number[]} jobs */
  showFound(jobs) {
    this.reveal(-1);
    this.showHead(jobs.length > 0 ? countOf(jobs.length, "job") : "No job has such a name");
    show(this.parts.jobs, ...jobList("Most urgent first", mostUrgentFirst(jobs)));
  }

  /** @param {string} name */
  showUnknown(name) {
    this.reveal(-1, false);
    this.showHead("No such job");
    show(this.parts.why, html("p", {}, `This campaign has no job named ${name}. The key / finds one by any part.`));
  }

  close(movesAddress = true) {
    if (this.element.hidden) return;
    this.reveal(-1, movesAddress);
    this.element.hidden = true;
    if (this.opener instanceof HTMLElement) this.opener.focus({ preventScroll: true });
    grid.drawCursor();
  }

  /** @param {(work: () => void) => void} how */
  async refresh(how = (work) => work()) {
    const { job } = this;
    if (job < 0) return;
    try {
      const detail = await this.load(campaign.name(job));
      if (job === this.job) how(() => this.showJob(detail ?? outline(job)));
    } catch (error) {
      if (job === this.job) show(this.parts.why, html("p", {}, `This job cannot be shown. ${reasonOf(error)}`));
    }
  }

  /** @param {Detail} detail */
  showJob(detail) {
    const { why, attempts, parents, children } = detail;
    const name = campaign.name(this.job);
    this.showHead(name, pill(detail.state, detail.state));
    show(
      this.parts.why,
      ...(why ? Panel.whyParts(name, why) : [remark("This report has details only of its most notable jobs.")]),
    );
    const chosen = attempts[(this.number || attempts.length) - 1];
    const buttons = attempts.map((attempt) => this.attemptButton(attempt, attempt === chosen));
    show(this.parts.attempts, attempts.length > 0 && html("h3", {}, "Attempts"), ...buttons);
    this.showLog(name, chosen);
    show(this.parts.seal, ...Panel.sealParts(detail));
    const among =
      this.among.length > 1 ? jobList("In this cell", mostUrgentFirst(this.among), this.among.length, this.among) : [];
    show(
      this.parts.jobs,
      ...jobList("Waits for", parents?.first ?? [], parents?.count),
      ...jobList("Needed by", children?.first ?? [], children?.count),
      ...among,
    );
  }

  /** @param {Detail} detail */
  static sealParts({ wrapper, decisions = [], files }) {
    const facts = wrapper ? [`in the wrapper ${wrapper}`, ...decisions] : decisions;
    const items = files?.first.map(({ path, size }) => html("p", {}, html("code", {}, path), ` ${sizeText(size)}`)) ?? [];
    const more = (files?.count ?? 0) - items.length;
    return [
      facts.length > 0 && html("h3", {}, "How it runs"),
      ...facts.map((fact) => html("p", {}, fact)),
      items.length > 0 && html("h3", {}, "Sealed files"),
      ...items,
      more > 0 && remark(`and ${WHOLE.format(more)} more, which stint files lists`),
    ];
  }

  /** @param {string} name @param {Why} why */
  static whyParts(name, { root, kind, text, remedy, other_roots }) {
    // stint names the run directory as seen from where stint ui was started, and the reader's shell may be anywhere.
    const run = shellWord(campaign.view.status.run_dir);
    const command = remedy?.replace(/^(stint \w+) (?:'[^']*'|\S)+/, (_, verb) => `${verb} ${run}`);
    return [
      html("h3", {}, "Why"),
      root !== name && html("p", {}, "It waits for ", jobButton(root), "."),
      html("p", { id: "why" }, message(root === name ? `It${text.slice(name.length)}` : text)),
      other_roots.length > 0 &&
        html("p", {}, "Also failed or held:", ...other_roots.flatMap((other) => [" ", jobButton(other)])),
      kind === "failed" && html("p", {}, "If you edit the workflow, first: ", html("code", {}, `stint reload ${run}`)),
      command !== undefined && html("pre", { class: "command" }, command),
    ];
  }

  /** @param {AttemptDetail} attempt @param {boolean} isChosen */
  attemptButton({ number, outcome, queued, started, ended, slurm_id, nodes, cores, account, detail }, isChosen) {
    const ran = (ended ? Date.parse(ended) : campaign.view.now) - Date.parse(started);
    const where = [
      slurm_id && `Slurm job ${slurm_id}`,
      nodes,
      cores && countOf(cores, "core"),
      account && `account ${account}`,
    ];
    const click = () => {
      this.number = number;
      this.refresh();
    };
    return html(
      "button",
      { type: "button", class: "attempt", "aria-pressed": isChosen, "data-key": `attempt ${number}`, click },
      swatch(outcome === "running" ? outcome : WELL_ENDED.includes(outcome) ? "completed" : "failed"),
      html("b", {}, `${number}. ${outcome}`),
      detail ? `: ${detail}` : "",
      html(
        "span",
        { class: "muted" },
        `${localTime(started)} · queued ${spoken(Date.parse(started) - Date.parse(queued))} · ran ${spoken(ran)}`,
      ),
      html("span", { class: "muted" }, where.filter(Boolean).join(" · ")),
    );
  }

  /** @param {string} name @param {AttemptDetail | undefined} attempt */
  showLog(name, attempt) {
    if (!attempt) return show(this.parts.log);
    const old = document.getElementById("log");
    const keptTop = old && old.scrollTop + old.clientHeight < old.scrollHeight - 4 ? old.scrollTop : null;
    const text = attempt.log_tail;
    show(
      this.parts.log,
      html("h3", {}, `The end of attempt ${attempt.number}'s log`),
      text !== undefined && html("pre", { id: "log", tabindex: 0, "data-key": "log" }, text || "It is empty."),
      html(
        "p",
        { class: "muted" },
        "All of it: ",
        html("code", {}, `stint logs ${shellWord(campaign.view.status.run_dir)} ${name} --attempt ${attempt.number}`),
      ),
    );
    const log = document.getElementById("log");
    if (log) log.scrollTop = keptTop ?? log.scrollHeight;
  }
}
