// The jobs by member and chunk. Neighbours share a cell as far as it takes to fit, so a drawing costs one pass over
// the jobs and a few thousand rectangles, however large the campaign.
"use strict";

/** Where each shown job lies before any merging. Without chunks, sections are the rows and members the columns. */
function gridAxes() {
  const { line_of, chunk_of } = campaign.view.graph;
  const sections = campaign.shownSections();
  const lines = campaign.shownLines();
  let [first, last] = [Infinity, -Infinity];
  for (const { begin, end } of sections) {
    if (chunk_of[begin] >= 0) [first, last] = [Math.min(first, chunk_of[begin]), Math.max(last, chunk_of[end - 1])];
  }
  if (first > last) {
    /** @param {number} job @param {number} section */
    const place = (job, section) => [section, lines.places[line_of[job]]];
    return {
      sections,
      rows: sections.map(({ name }) => name),
      columns: lines.names,
      noun: "member",
      firstChunk: -1,
      place,
    };
  }
  const columns = Array.from({ length: last - first + 1 }, (_, i) => String(first + i));
  // A job without a chunk goes with the first or the last.
  const firstChunked = sections.findIndex(({ begin }) => chunk_of[begin] >= 0);
  /** @param {number} job @param {number} section */
  const place = (job, section) => [
    lines.places[line_of[job]],
    chunk_of[job] >= 0 ? chunk_of[job] - first : section < firstChunked ? 0 : last - first,
  ];
  return { sections, rows: lines.names, columns, noun: "chunk", firstChunk: first, place };
}

class Grid {
  static TOP = 20;
  static MOST_HEIGHT = 520;
  static LEAST_CELL = 5;

  canvas = /** @type {HTMLCanvasElement} */ (byId("grid"));
  /**
   * Each cell's jobs, parents first.
   * @type {number[][]}
   */
  cells = [];
  /** @type {string[]} */ rowNames = [];
  /** @type {string[]} */ columnNames = [];
  /**
   * What the cells were laid out for.
   * @type {unknown[]}
   */
  basis = [];
  firstChunk = -1;
  perColumn = 1;
  left = 0;
  width = 1;
  height = 1;
  cursor = 0;

  constructor() {
    fill(
      this.canvas,
      {
        pointermove: (event) => {
          const pointer = /** @type {PointerEvent} */ (event);
          showTip(this.describe(this.jobsAt(pointer)), pointer.clientX, pointer.clientY);
        },
        pointerleave: () => showTip(""),
        click: (event) => {
          const pointer = /** @type {PointerEvent} */ (event);
          const cell = this.cellAt(pointer);
          if (!this.cells[cell]?.length) return;
          this.cursor = cell;
          panel.openAmong(this.cells[cell], this.jobsAt(pointer));
        },
        keydown: (event) => this.press(/** @type {KeyboardEvent} */ (event)),
        focus: () => this.draw(),
        blur: () => (this.draw(), showTip("")),
      },
      [],
    );
  }

  layOut() {
    const basis = [campaign.view.graph, campaign.only, this.canvas.clientWidth];
    if (basis.every((part, i) => part === this.basis[i])) return;
    this.basis = basis;
    const { sections, rows, columns, noun, firstChunk, place } = gridAxes();
    this.left = labelWidth(rows);
    const room = Math.max(this.canvas.clientWidth - this.left, Grid.LEAST_CELL);
    const perRow = Math.ceil(rows.length / Math.floor(Grid.MOST_HEIGHT / Grid.LEAST_CELL));
    const perColumn = Math.ceil(columns.length / Math.floor(room / Grid.LEAST_CELL));
    this.rowNames = rows.filter((_, row) => row % perRow === 0);
    this.columnNames = columns.filter((_, column) => column % perColumn === 0);
    Object.assign(this, { firstChunk, perColumn });
    this.width = room / this.columnNames.length;
    this.height = Math.max(
      Grid.LEAST_CELL,
      Math.min(26, Math.floor(220 / this.rowNames.length)),
      Math.min(14, Math.floor(Grid.MOST_HEIGHT / this.rowNames.length)),
    );
    this.cells = Array.from({ length: this.rowNames.length * this.columnNames.length }, () => []);
    sections.forEach(({ begin, end }, section) => {
      for (let job = begin; job < end; ++job) {
        const [row, column] = place(job, section);
        this.cells[Math.floor(row / perRow) * this.columnNames.length + Math.floor(column / perColumn)].push(job);
      }
    });
    this.cursor = Math.min(this.cursor, this.cells.length - 1);
    const merged = [
      perRow > 1 && countOf(perRow, noun === "chunk" ? "member" : "section"),
      perColumn > 1 && countOf(perColumn, noun),
    ];
    const what = `${campaign.only ? `${campaign.only.name} only, ` : ""}by ${noun === "chunk" ? "member and chunk" : "section and member"}`;
    show(byId("grid-note"), merged.some(Boolean) ? `${what}; a cell is ${merged.filter(Boolean).join(" × ")}` : what);
  }

  /**
   * Whether there is room to draw each of a cell's jobs.
   * @param {number[]} jobs
   */
  isStriped(jobs) {
    return jobs.length > 1 && this.width / jobs.length >= 7 && this.height >= 10;
  }

  innerWidth() {
    return this.width - (this.width >= 24 ? 3 : 0);
  }

  /** @param {number} cell */
  corner(cell) {
    const columns = this.columnNames.length;
    return [this.left + (cell % columns) * this.width, Grid.TOP + Math.floor(cell / columns) * this.height];
  }

  draw() {
    this.layOut();
    const pen = blankCanvas(this.canvas, Grid.TOP + this.rowNames.length * this.height + 2);
    const colours = Object.fromEntries([...BY_URGENCY, "partly", "card"].map((name) => [name, colour(name)]));
    const shown = new Set();
    const gap = this.height >= 14 ? 3 : 1;
    /** @param {number[]} jobs @param {number} from @param {number} to @param {number} y */
    const paint = (jobs, from, to, y) => {
      let [most, least, wasRetried] = [BY_URGENCY.length, 0, false];
      for (const job of jobs) {
        most = Math.min(most, campaign.urgency[job]);
        least = Math.max(least, campaign.urgency[job]);
        wasRetried ||= campaign.attempts[job].length > 1;
      }
      const tone = BY_URGENCY[most] === "waiting" && least > most ? "partly" : BY_URGENCY[most];
      const [x, width, height] = [
        Math.round(from),
        Math.round(to) - Math.round(from) - (to - from >= 7 ? 1 : 0),
        this.height - gap,
      ];
      shown.add(tone);
      pen.fillStyle = colours[tone];
      pen.fillRect(x, y, width, height);
      // Marks, for eyes that cannot tell the red from the green.
      const mark = tone === "failed" ? "×" : tone === "held" ? "=" : wasRetried ? "•" : "";
      if (!mark || width < 6 || height < 10) return;
      shown.add(mark);
      pen.fillStyle = colours.card;
      pen.fillText(mark, x + width / 2, y + height / 2);
    };
    pen.textAlign = "center";
    this.cells.forEach((jobs, cell) => {
      const [x, y] = this.corner(cell);
      const width = this.innerWidth();
      if (!this.isStriped(jobs)) return jobs.length > 0 && paint(jobs, x, x + width, y);
      jobs.forEach((job, i) => paint([job], x + (width * i) / jobs.length, x + (width * (i + 1)) / jobs.length, y));
    });
    this.drawLabels(pen);
    const tones = ["completed", "partly", ...BY_PROGRESS.slice(1)].filter((tone) => shown.has(tone));
    const key = legend(tones.map((tone) => [tone, tone === "partly" ? "partly done" : tone]));
    show(byId("grid-key"), ...key, shown.has("•") && html("span", {}, "• retried"));
    this.drawCursor(pen, gap);
  }

  /**
   * Outlines the keyboard's cell, or else the open job.
   * @param {CanvasRenderingContext2D} pen @param {number} gap
   */
  drawCursor(pen, gap) {
    const hasKeyboard = this.canvas.matches(":focus-visible");
    const cell = hasKeyboard
      ? this.cursor
      : panel.job < 0
        ? -1
        : this.cells.findIndex((jobs) => jobs.includes(panel.job));
    if (cell < 0) return;
    const jobs = !hasKeyboard && this.isStriped(this.cells[cell]) ? this.cells[cell] : [panel.job];
    const width = this.innerWidth() / jobs.length;
    const [x, y] = this.corner(cell);
    pen.strokeStyle = colour("text");
    pen.lineWidth = 2;
    pen.strokeRect(
      Math.round(x + jobs.indexOf(panel.job) * width) - 1,
      y - 1,
      Math.round(width) + 1,
      this.height - gap + 2,
    );
  }

  /** @param {CanvasRenderingContext2D} pen */
  drawLabels(pen) {
    pen.fillStyle = colour("muted");
    const widest = labelWidth(this.columnNames);
    const every = Math.max(1, roundStep((widest + 10) / this.width));
    const isChunk = this.firstChunk >= 0;
    // Chunks are labelled at round numbers, also inside merged cells.
    const step = Math.max(1, roundStep(((widest + 24) * this.perColumn) / this.width));
    const lastChunk = this.firstChunk + this.columnNames.length * this.perColumn - 1;
    const ticks = isChunk
      ? multiples(this.firstChunk, lastChunk, step).map((chunk) => ({
          at: (chunk - this.firstChunk + 0.5) / this.perColumn,
          text: String(chunk),
        }))
      : multiples(0, this.columnNames.length - 1, every).map((column) => ({
          at: column + 0.5,
          text: this.columnNames[column],
        }));
    for (const { at, text } of ticks)
      pen.fillText(
        text,
        Math.min(this.left + at * this.width, this.canvas.clientWidth - pen.measureText(text).width / 2),
        8,
      );
    pen.textAlign = "right";
    for (const row of multiples(0, this.rowNames.length - 1, Math.max(1, roundStep(13 / this.height))))
      pen.fillText(this.rowNames[row], this.left - 8, Grid.TOP + (row + 0.5) * this.height - 1, this.left - 8);
  }

  /** @param {MouseEvent} pointer */
  cellAt({ offsetX, offsetY }) {
    if (offsetX < this.left || offsetY < Grid.TOP) return -1;
    const column = Math.min(Math.floor((offsetX - this.left) / this.width), this.columnNames.length - 1);
    return Math.floor((offsetY - Grid.TOP) / this.height) * this.columnNames.length + column;
  }

  /** @param {MouseEvent} pointer */
  jobsAt(pointer) {
    const cell = this.cellAt(pointer);
    const jobs = this.cells[cell] ?? [];
    if (!this.isStriped(jobs)) return jobs;
    return [
      jobs[
        Math.min(
          Math.floor(((pointer.offsetX - this.corner(cell)[0]) / this.innerWidth()) * jobs.length),
          jobs.length - 1,
        )
      ],
    ];
  }

  /** @param {number[]} jobs */
  describe(jobs) {
    if (jobs.length === 0) return "";
    const [first, last] = [jobs[0], jobs[jobs.length - 1]];
    if (jobs.length === 1)
      return `${campaign.name(first)}\n${campaign.state(first)}, ${countOf(campaign.attempts[first].length, "attempt")}`;
    const counts = campaign.tally(jobs).map(([state, count]) => `${WHOLE.format(count)} ${state}`);
    return `${campaign.name(first)} to ${campaign.name(last)}\n${counts.join(", ")}`;
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (event.key === "Enter" || event.key === " ") {
      event.preventDefault();
      return panel.openAmong(this.cells[this.cursor]);
    }
    const [rows, columns] = [this.rowNames.length, this.columnNames.length];
    const stride = event.shiftKey ? 10 : 1;
    /** @type {Record<string, number[]>} */
    const moves = {
      ArrowLeft: [0, -stride],
      ArrowRight: [0, stride],
      ArrowUp: [-stride, 0],
      ArrowDown: [stride, 0],
      Home: [0, -columns],
      End: [0, columns],
      PageUp: [-10, 0],
      PageDown: [10, 0],
    };
    const move = moves[event.key];
    if (!move || event.altKey || event.metaKey) return;
    event.preventDefault();
    const row = Math.max(0, Math.min(Math.floor(this.cursor / columns) + move[0], rows - 1));
    this.cursor = row * columns + Math.max(0, Math.min((this.cursor % columns) + move[1], columns - 1));
    this.draw();
    const text = this.describe(this.cells[this.cursor]) || "no jobs";
    const [box, [x, y]] = [this.canvas.getBoundingClientRect(), this.corner(this.cursor)];
    showTip(text, box.left + x, box.top + y + this.height - 10);
    show(byId("spoken"), text);
  }
}
