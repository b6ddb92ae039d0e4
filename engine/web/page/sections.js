// The section graph, from top to bottom. A dashed edge comes from an earlier chunk.
"use strict";

const NODE_HEIGHT = 40;

/** @param {Section} section */
function* jobsOf({ begin, end }) {
  for (let job = begin; job < end; ++job) yield job;
}

/** Each section's row, the edges that lead down and that no longer path implies, and those that lead back. */
function layerSections() {
  const { graph } = campaign.view;
  const order = campaign.sections();
  const all = graph.edges.map(([parent, child, back]) => ({
    from: order.indexOf(graph.sections[parent]),
    to: order.indexOf(graph.sections[child]),
    back,
  }));
  const rows = order.map(() => 0);
  const ancestors = order.map(() => new Set());
  const down = [];
  for (const edge of all.filter(({ from, to }) => from < to).sort((a, b) => a.to - b.to || b.from - a.from)) {
    if (ancestors[edge.to].has(edge.from)) continue;
    for (const ancestor of [edge.from, ...ancestors[edge.from]]) ancestors[edge.to].add(ancestor);
    rows[edge.to] = Math.max(rows[edge.to], rows[edge.from] + 1);
    down.push(edge);
  }
  return { order, rows, down, up: all.filter(({ from, to }) => from >= to) };
}

/** @param {Section} section @param {number} x @param {number} y @param {number} width */
function sectionNode(section, x, y, width) {
  const counts = campaign.tally(jobsOf(section));
  const total = section.end - section.begin;
  const done = counts.find(([state]) => state === "completed")?.[1] ?? 0;
  const text = `${section.name}: ${counts.map(([state, count]) => `${count} ${state}`).join(", ")}`;
  const weights = counts.map(([, count]) => Math.max(count / total, 0.03));
  const scale = (width - 16) / weights.reduce((sum, weight) => sum + weight);
  let left = 8;
  const shares = counts.map(([tone], i) => {
    const share = svg("rect", { class: "share", tone, x: left, y: 27, width: weights[i] * scale, height: 5 });
    left += weights[i] * scale;
    return share;
  });
  const choose = () => {
    campaign.only =
      campaign.only?.name === section.name
        ? null
        : (campaign.sections().find(({ name }) => name === section.name) ?? null);
    redraw();
  };
  /** @param {Event} event */
  const keydown = (event) => {
    if (!["Enter", " "].includes(/** @type {KeyboardEvent} */ (event).key)) return;
    event.preventDefault();
    choose();
  };
  const letters = Math.floor((width - 56) / 8.2);
  return svg(
    "g",
    {
      class: "node",
      transform: `translate(${x - width / 2} ${y})`,
      role: "button",
      tabindex: 0,
      "data-key": section.name,
      "aria-label": text,
      "aria-pressed": campaign.only === section,
      click: choose,
      keydown,
    },
    svg("title", {}, text),
    svg("rect", { class: "box", width, height: NODE_HEIGHT, rx: 7 }),
    svg(
      "text",
      { class: "title", x: 8, y: 19 },
      section.name.length > letters ? `${section.name.slice(0, letters - 1)}…` : section.name,
    ),
    svg("text", { x: width - 8, y: 19, "text-anchor": "end" }, `${Math.floor((100 * done) / total)}%`),
    ...shares,
  );
}

function showSections() {
  const [MARGIN, GAP, PITCH] = [26, 12, 68];
  const { order, rows, down, up } = layerSections();
  const box = Math.min(190, Math.max(96, 58 + 8.2 * Math.max(...order.map(({ name }) => name.length))));
  /** @type {number[][]} */
  const byRow = [];
  rows.forEach((row, section) => (byRow[row] ??= []).push(section));
  const width = Math.max(...byRow.map((row) => row.length)) * (box + GAP) - GAP + 2 * MARGIN;
  const height = byRow.length * PITCH - (PITCH - NODE_HEIGHT) + 4;
  const x = order.map(() => 0);
  for (const row of byRow) {
    /**
     * Below its parents, so that few edges cross.
     * @param {number} section
     */
    const pull = (section) =>
      down.filter(({ to }) => to === section).reduce((sum, { from }, _, all) => sum + x[from] / all.length, 0);
    row.sort((a, b) => pull(a) - pull(b));
    row.forEach((section, i) => (x[section] = width / 2 + (i - (row.length - 1) / 2) * (box + GAP)));
  }
  const y = rows.map((row) => 2 + row * PITCH);
  /** @param {string} d @param {number} back */
  const edge = (d, back) =>
    svg(
      "path",
      { class: back > 0 ? "edge back" : "edge", d, "marker-end": "url(#arrow)" },
      back > 0 && svg("title", {}, `from ${countOf(back, "chunk")} before`),
    );
  /**
   * Around the side, past the boxes between.
   * @param {{from: number, to: number, back: number}} ends
   */
  const around = ({ from, to, back }) => {
    const side = x[from] + x[to] < width ? -1 : 1;
    const [x0, x1] = [x[from] + (side * box) / 2, x[to] + (side * box) / 2];
    const [y0, y1] = [y[from] + NODE_HEIGHT / 2 + 8, y[to] + NODE_HEIGHT / 2 - (from === to ? 8 : 0)];
    const far = side * (Math.max(side * x0, side * x1) + MARGIN + 2);
    return edge(`M${x0} ${y0}C${far} ${y0 + 4} ${far} ${y1 - 4} ${x1 + side} ${y1}`, back);
  };
  const straight = down.map((ends) => {
    const { from, to, back } = ends;
    if (rows[to] - rows[from] > 1) return around(ends);
    const [y0, y1] = [y[from] + NODE_HEIGHT, y[to] - 1];
    return edge(`M${x[from]} ${y0}C${x[from]} ${y0 + 16} ${x[to]} ${y1 - 22} ${x[to]} ${y1}`, back);
  });
  const arrow = svg(
    "marker",
    { id: "arrow", viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 5.5, markerHeight: 5.5, orient: "auto" },
    svg("path", { d: "M0 0L8 4L0 8z" }),
  );
  const zoom = Math.max(0.7, Math.min(1, byId("sections").clientWidth / width));
  const nodes = order.map((section, i) => sectionNode(section, x[i], y[i], box));
  show(
    byId("sections"),
    svg(
      "svg",
      { viewBox: `0 0 ${width} ${height}`, width: Math.floor(width * zoom), height: height * zoom },
      arrow,
      ...straight,
      ...up.map(around),
      ...nodes,
    ),
  );
}
