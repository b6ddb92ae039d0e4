// Each attempt's queue and run time. Attempts are painted into one row of pixels for each track, so that 100,000 of
// them cost a pass over an array and no calls to the canvas.
"use strict";

/** Where they meet in a pixel, the later one wins. */
const TIMELINE_TONES = ["card", "queued", "completed", "redone", "running", "failed"];

class Timeline {
  static TOP = 20;
  static MOST_TRACKS = 130;

  canvas = /** @type {HTMLCanvasElement} */ (byId("timeline"));
  /**
   * Null shows all, and follows the campaign.
   * @type {number[] | null}
   */
  window = null;
  whole = [0, 1];
  /** By track and pixel, the job that is drawn there. */
  jobs = new Int32Array();
  /**
   * By job, since when it has been ready without starting.
   * @type {Map<number, number>}
   */
  waits = new Map();
  left = 0;
  width = 1;
  trackHeight = 1;
  isDrawPending = false;
  /** @type {{x: number, window: number[], hasMoved: boolean} | null} */
  drag = null;

  constructor() {
    /** @param {string} text @param {string} label @param {() => void} click */
    const button = (text, label, click) =>
      html("button", { type: "button", "aria-label": label, title: label, click }, text);
    byId("timeline-zoom").append(
      button("−", "Zoom out", () => this.zoom(2)),
      button("+", "Zoom in", () => this.zoom(0.5)),
      button("all", "Show all", () => this.look(this.whole)),
    );
    const { canvas } = this;
    canvas.addEventListener("keydown", (event) => this.press(event));
    canvas.addEventListener("pointerleave", () => showTip(""));
    canvas.addEventListener("pointermove", (event) => this.move(event));
    canvas.addEventListener("pointercancel", () => (this.drag = null));
    canvas.addEventListener("pointerdown", (event) => {
      this.drag = { x: event.clientX, window: this.shown(), hasMoved: false };
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointerup", (event) => {
      if (this.drag?.hasMoved === false && this.jobAt(event) >= 0) panel.openAmong([this.jobAt(event)]);
      this.drag = null;
    });
    canvas.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoom(event.deltaY > 0 ? 1.25 : 0.8, (event.offsetX - this.left) / this.width);
    });
  }

  shown() {
    return this.window ?? this.whole;
  }

  /** @param {number[]} window */
  look([from, to]) {
    const [first, last] = this.whole;
    const span = Math.max(to - from, SECOND);
    const start = Math.max(first, Math.min(from, last - span));
    this.window = span >= last - first ? null : [start, start + span];
    if (this.isDrawPending) return;
    this.isDrawPending = true;
    requestAnimationFrame(() => this.draw());
  }

  /**
   * By default about the newest work, and then about the middle.
   * @param {number} factor
   */
  zoom(factor, about = this.shown()[1] >= this.whole[1] ? 1 : 0.5) {
    const [from, to] = this.shown();
    const pivot = from + about * (to - from);
    this.look([pivot - (pivot - from) * factor, pivot + (to - pivot) * factor]);
  }

  /** @param {number} share @param {number[]} window */
  pan(share, [from, to] = this.shown()) {
    this.look([from + share * (to - from), to + share * (to - from)]);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    /** @type {Record<string, () => void>} */
    const actions = {
      "+": () => this.zoom(0.5),
      "=": () => this.zoom(0.5),
      "-": () => this.zoom(2),
      0: () => this.look(this.whole),
      ArrowLeft: () => this.pan(-0.2),
      ArrowRight: () => this.pan(0.2),
    };
    if (!actions[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    actions[event.key]();
    show(byId("spoken"), this.shown().map(localTime).join(" to "));
  }

  /** @param {PointerEvent} event */
  move(event) {
    const { drag } = this;
    if (drag && (drag.hasMoved ||= Math.abs(event.clientX - drag.x) > 3)) {
      showTip("");
      return this.pan((drag.x - event.clientX) / this.width, drag.window);
    }
    const job = this.jobAt(event);
    const attempts = job < 0 ? [] : campaign.attempts[job].slice(-5);
    const lines = attempts.map(
      (each) =>
        `queued ${spoken(each.started - each.queued)}, ran ${spoken(endOf(each) - each.started)}: ${each.outcome}`,
    );
    showTip(job < 0 ? "" : [campaign.name(job), ...lines].join("\n"), event.clientX, event.clientY);
  }

  /** @param {MouseEvent} pointer */
  jobAt({ offsetX, offsetY }) {
    const x = Math.floor(offsetX - this.left);
    return x < 0 || x >= this.width
      ? -1
      : (this.jobs[Math.floor((offsetY - Timeline.TOP) / this.trackHeight) * this.width + x] ?? -1);
  }

  /** The sections that have begun, and the time that they span. */
  measure() {
    let [first, last] = [Infinity, -Infinity];
    const { waits, status } = campaign.view;
    this.waits = new Map(status.state === "running" ? waits.map(([job, since]) => [job, since]) : []);
    const sections = campaign.shownSections().filter(({ begin, end }) => {
      let hasBegun = false;
      for (let job = begin; job < end; ++job) {
        const since = this.waits.get(job);
        if (since !== undefined) {
          [first, last, hasBegun] = [Math.min(first, since), Math.max(last, campaign.view.now), true];
        }
        for (const attempt of campaign.attempts[job]) {
          first = Math.min(first, attempt.queued);
          last = Math.max(last, endOf(attempt));
          hasBegun = true;
        }
      }
      return hasBegun;
    });
    this.whole =
      first <= last ? [first, Math.max(last, first + SECOND)] : [campaign.view.now - MINUTE, campaign.view.now];
    return sections;
  }

  /** @param {Section[]} sections @param {number} tracks @param {(job: number, section: number) => number} trackOf */
  paint(sections, tracks, trackOf) {
    const { width } = this;
    const [from, to] = this.shown();
    const scale = width / (to - from);
    const tones = new Uint8Array(tracks * width);
    const jobs = (this.jobs = new Int32Array(tracks * width).fill(-1));
    const [, QUEUED, COMPLETED, REDONE, RUNNING, FAILED] = TIMELINE_TONES.keys();
    /** @param {number} job @param {number} row @param {number} start @param {number} end @param {number} tone */
    const stroke = (job, row, start, end, tone) => {
      if (end < from || start > to) return;
      const first = Math.min(Math.round((start - from) * scale), width - 1);
      const length = Math.round((end - from) * scale) - first;
      // A long run ends a pixel early, to part it from the next. However short, a run shows, and a wait need not.
      const last = Math.min(first + (tone === QUEUED ? length : length > 4 ? length - 1 : Math.max(length, 1)), width);
      for (let at = row + Math.max(first, 0); at < row + last; ++at) {
        if (tone < tones[at]) continue;
        tones[at] = tone;
        jobs[at] = job;
      }
    };
    sections.forEach(({ begin, end }, section) => {
      for (let job = begin; job < end; ++job) {
        const attempts = campaign.attempts[job];
        const row = trackOf(job, section) * width;
        const since = this.waits.get(job);
        if (since !== undefined) stroke(job, row, since, campaign.view.now, QUEUED);
        for (let i = 0; i < attempts.length; ++i) {
          const { outcome, queued, started } = attempts[i];
          const tone =
            outcome === "running"
              ? RUNNING
              : !WELL_ENDED.includes(outcome)
                ? FAILED
                : outcome === "completed" && (i + 1 < attempts.length || campaign.state(job) !== "completed")
                  ? REDONE
                  : COMPLETED;
          stroke(job, row, queued, started, QUEUED);
          stroke(job, row, started, endOf(attempts[i]), tone);
        }
      }
    });
    return tones;
  }

  /** @param {Uint8Array} tones */
  picture(tones) {
    const image = new ImageData(this.width, tones.length / this.width);
    const bytes = TIMELINE_TONES.flatMap((name, tone) =>
      [1, 3, 5].map((at) => parseInt(colour(name).slice(at, at + 2), 16)).concat(tone > 0 ? 255 : 0),
    );
    const palette = new Uint32Array(new Uint8Array(bytes).buffer);
    const pixels = new Uint32Array(image.data.buffer);
    for (let at = 0; at < tones.length; ++at) pixels[at] = palette[tones[at]];
    const sheet = Object.assign(document.createElement("canvas"), { width: image.width, height: image.height });
    sheet.getContext("2d")?.putImageData(image, 0, 0);
    return sheet;
  }

  draw() {
    this.isDrawPending = false;
    const { line_of } = campaign.view.graph;
    const sections = this.measure();
    const { names, places } = campaign.shownLines();
    // While there is room each section has a track within its member's row, so that coupled components show apart.
    const perRow = names.length * sections.length <= 72 ? Math.max(sections.length, 1) : 1;
    const merged = Math.ceil(names.length / Timeline.MOST_TRACKS);
    const rows = Math.ceil(names.length / merged);
    const tracks = rows * perRow;
    this.trackHeight = Math.max(
      perRow > 1 ? 4 : 3,
      Math.min(22, Math.floor(230 / tracks)),
      Math.min(perRow > 1 ? 0 : 14, Math.floor(400 / tracks)),
    );
    this.left = labelWidth(names);
    this.width = Math.max(this.canvas.clientWidth - this.left, 1);
    const tones = this.paint(
      sections,
      tracks,
      (job, section) => Math.floor(places[line_of[job]] / merged) * perRow + (section % perRow),
    );

    const [top, height, rowHeight] = [Timeline.TOP, tracks * this.trackHeight, perRow * this.trackHeight];
    const pen = blankCanvas(this.canvas, top + height + 5);
    const [from, to] = this.shown();
    const ticks = timeTicks(from, to, this.width / 90).map(([time, text]) => ({
      x: this.left + Math.round(((time - from) / (to - from)) * this.width),
      text,
    }));
    pen.fillStyle = colour("sunk");
    for (let row = 0; row < rows; row += 2) pen.fillRect(this.left, top + row * rowHeight, this.width, rowHeight);
    pen.fillStyle = colour("line");
    for (const { x } of ticks) pen.fillRect(x, top - 4, 1, height + 4);
    pen.imageSmoothingEnabled = false;
    const picture = this.picture(tones);
    const gap = this.trackHeight >= 12 ? 3 : 1;
    for (let track = 0; track < tracks; ++track)
      pen.drawImage(
        picture,
        0,
        track,
        this.width,
        1,
        this.left,
        top + track * this.trackHeight + (gap >> 1),
        this.width,
        this.trackHeight - gap,
      );
    pen.fillStyle = colour("muted");
    pen.textAlign = "center";
    for (const { x, text } of ticks) if (x < this.left + this.width - 22) pen.fillText(text, x, 8);
    pen.textAlign = "right";
    for (const row of multiples(0, rows - 1, Math.max(1, roundStep(13 / rowHeight))))
      pen.fillText(names[row * merged], this.left - 8, top + (row + 0.5) * rowHeight, this.left - 8);
    show(byId("timeline-note"), `${spoken(to - from)} from ${localTime(from).slice(0, 16)}`);
    const words = ["", "in the queue", "completed", "redone", "running", "did not complete"];
    show(
      byId("timeline-key"),
      ...legend(
        TIMELINE_TONES.flatMap((name, tone) => (tone > 0 && tones.includes(tone) ? [[name, words[tone]]] : [])),
      ),
    );
  }
}

/** @param {Attempt} attempt */
const endOf = ({ outcome, started, duration }) =>
  outcome === "running" ? Math.max(campaign.view.now, started) : started + duration;
