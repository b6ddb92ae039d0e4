// The campaign as the page knows it. docs/web.md describes what the server sends.
"use strict";

/**
 * @typedef {{name: string, begin: number, end: number, depth: number}} Section
 * @typedef {[parent: number, child: number, chunksBack: number]} Edge
 * @typedef {{sections: Section[], edges: Edge[], lines: string[], names: string[], line_of: number[],
 *   chunk_of: number[]}} Graph
 * @typedef {{name: string, note: string}} Noted
 * @typedef {{name: string, run_dir: string, state: string, daemon: {host: string, pid: number} | null, total: number,
 *   counts: Record<string, number>, failed: Noted[], held: Noted[], notices: string[], last_completion: string | null,
 *   forecast: {seconds_left: number, least_seconds: number, most_seconds: number, ends: string} | null,
 *   budget: number | null, standstill: string | null,
 *   disk: {used: number, peak: number, budget: number} | null}} Status
 * @typedef {{name: string, jobs: number, completed: number, attempts: number, simulated_years: number,
 *   sypd: number | null, asypd: number | null, core_hours_per_year: number | null, run_hours: number,
 *   core_hours: number, lost_hours: number, lost_core_hours: number, median_queue_seconds: number | null,
 *   lost: Record<string, {attempts: number, hours: number, core_hours: number}>}} Figures
 * @typedef {{section: string, longest_run_seconds: number, asked_seconds: number, suggested_seconds: number}} WallTime
 * @typedef {{model: string[], total: Figures, sections: Figures[], wall_times: WallTime[]}} Stats
 * @typedef {{version: number, now: number, status: Status, graph: Graph, states: string[], outcomes: string[],
 *   stats: Stats, speed: number[][], spending: number[][], waits: number[][], local_now: string,
 *   events: {time: number, kind: string, job: string, text: string}[]}} View
 * @typedef {Partial<View> & {jobs?: number[]}} Changes
 * @typedef {{outcome: string, queued: number, started: number, duration: number}} Attempt
 */

/** What most needs a person's eye comes first. */
const BY_URGENCY = ["failed", "held", "running", "queued", "waiting", "completed", "skipped"];
/** The order of bars and keys. */
const BY_PROGRESS = ["completed", "skipped", "failed", "held", "running", "queued", "waiting"];

/** A leg that has called stint_continue is no failure. */
const WELL_ENDED = ["completed", "continued"];

class Campaign {
  /** The newest of each field that the server has sent. */
  view = /** @type {View} */ ({ version: 0 });
  /** By job, its state's place in BY_URGENCY. */
  urgency = new Uint8Array();
  /** @type {Attempt[][]} */
  attempts = [];
  /**
   * The one section that is shown, if any.
   * @type {Section | null}
   */
  only = null;

  /** @param {Changes} changes */
  apply({ jobs = [], ...fields }) {
    const { graph, states, outcomes } = Object.assign(this.view, fields);
    if (fields.graph) {
      this.urgency = new Uint8Array(graph.names.length).fill(BY_URGENCY.indexOf("waiting"));
      this.attempts = new Array(graph.names.length).fill([]);
      this.only = null;
    }
    const urgencies = states.map((state) => BY_URGENCY.indexOf(state));
    for (let at = 0; at < jobs.length;) {
      const job = jobs[at++];
      this.urgency[job] = urgencies[jobs[at++]];
      this.attempts[job] = [];
      for (let left = jobs[at++]; left > 0; --left, at += 4) {
        const started = jobs[at + 2];
        this.attempts[job].push({
          outcome: outcomes[jobs[at]],
          queued: started - jobs[at + 1],
          started,
          duration: jobs[at + 3],
        });
      }
    }
  }

  /** @param {number} job */
  state(job) {
    return BY_URGENCY[this.urgency[job]];
  }

  /** @param {number} job */
  name(job) {
    return this.view.graph.names[job];
  }

  /** The sections that have jobs, parents first. */
  sections() {
    return this.view.graph.sections.filter(({ begin, end }) => begin < end).sort((a, b) => a.depth - b.depth);
  }

  shownSections() {
    return this.only ? [this.only] : this.sections();
  }

  /** The lines that have shown jobs, and by line its place among them. */
  shownLines() {
    const { lines, line_of } = this.view.graph;
    const places = new Int32Array(lines.length).fill(-1);
    for (const { begin, end } of this.shownSections()) for (let job = begin; job < end; ++job) places[line_of[job]] = 0;
    /** @type {string[]} */
    const names = [];
    lines.forEach((name, line) => {
      if (places[line] === 0) places[line] = names.push(name) - 1;
    });
    return { names, places };
  }

  /** @param {Iterable<number>} jobs @returns {[state: string, count: number][]} */
  tally(jobs) {
    const counts = BY_URGENCY.map(() => 0);
    for (const job of jobs) ++counts[this.urgency[job]];
    return BY_PROGRESS.flatMap((state) => {
      const count = counts[BY_URGENCY.indexOf(state)];
      return count > 0 ? [[state, count]] : [];
    });
  }

  /** Without a scheduler no job has cores, and cost is told in run time. */
  hasCores() {
    return this.view.stats.total.core_hours > 0 || this.view.status.budget !== null;
  }
}

const campaign = new Campaign();
