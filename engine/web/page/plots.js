// The plots of speed and of spending.
"use strict";

/**
 * Each point is its x, and then a y for each series.
 * @typedef {{points: number[][], series: [tone: string, name: string][], limit?: number, isFilled?: boolean,
 *   ticks: (from: number, to: number, most: number) => [number, string][], nameOf: (x: number) => string}} Plot
 */

/** @param {string} id @param {Plot} plot */
function showPlot(id, { points, series, limit, isFilled, ticks, nameOf }) {
  const parent = byId(id);
  show(byId(`${id}-key`), ...legend(series));
  if (points.length === 0) return show(parent, remark("Nothing has been measured yet."));
  const [width, height] = [parent.clientWidth, parent.clientHeight];
  const [left, right, top, bottom] = [46, width - 10, 10, height - 22];
  const reached = Math.max(...points.flatMap((point) => point.slice(1)));
  // A budget that is far off would flatten the curves.
  if (limit !== undefined && limit > 3 * reached) limit = undefined;
  const highest = Math.max(limit ?? 0, reached) || 1;
  const step = roundStep(highest / 5);
  const ceiling = Math.ceil(highest / step) * step;
  const [from, to] = [points[0][0], points[points.length - 1][0]];
  /** @param {number} value */
  const x = (value) => Math.round(10 * (left + (right - left) * (to > from ? (value - from) / (to - from) : 0.5))) / 10;
  /** @param {number} value */
  const y = (value) => Math.round(10 * (bottom - ((bottom - top) * value) / ceiling)) / 10;

  const parts = multiples(0, ceiling, step).flatMap((value) => [
    svg("path", { class: "rule", d: `M${left} ${Math.round(y(value)) + 0.5}H${right}` }),
    svg("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, COMPACT.format(value)),
  ]);
  for (const [value, text] of ticks(from, to, (right - left) / 80))
    parts.push(
      svg(
        "text",
        { x: x(value), y: height - 4, "text-anchor": x(value) > width - 4 * text.length ? "end" : "middle" },
        text,
      ),
    );
  series.forEach(([tone], i) => {
    const d = `M${points.map((point) => `${x(point[0])} ${y(point[i + 1])}`).join("L")}`;
    if (isFilled) parts.push(svg("path", { class: "area", tone, d: `${d}V${bottom}H${left}z` }));
    parts.push(svg("path", { class: "curve", tone, d }));
    if (points.length <= 30)
      parts.push(
        ...points.map((point) => svg("circle", { class: "dot", tone, cx: x(point[0]), cy: y(point[i + 1]), r: 3 })),
      );
  });
  if (limit !== undefined) {
    parts.push(
      svg("path", { class: "curve dashed", tone: "muted", d: `M${left} ${y(limit)}H${right}` }),
      svg("text", { x: left + 4, y: y(limit) + (y(limit) < 30 ? 14 : -6) }, `budget ${amount(limit)}`),
    );
  }
  /** @param {number[]} point */
  const describe = (point) =>
    [nameOf(point[0]), ...series.map(([, name], i) => `${name}: ${amount(point[i + 1])}`)].join("\n");
  parent.onpointerleave = () => showTip("");
  parent.onpointermove = ({ clientX, clientY }) => {
    const at = clientX - parent.getBoundingClientRect().left;
    showTip(
      describe(points.reduce((best, point) => (Math.abs(x(point[0]) - at) < Math.abs(x(best[0]) - at) ? point : best))),
      clientX,
      clientY,
    );
  };
  show(parent, svg("svg", { width, height, role: "img", "aria-label": describe(points[points.length - 1]) }, ...parts));
}

function showPlots() {
  const { speed, spending, status } = campaign.view;
  byId("speed-card").hidden = speed.length === 0;
  showPlot("speed", {
    points: speed,
    series: [
      ["running", "SYPD"],
      ["queued", "actual"],
    ],
    ticks: (from, to, most) =>
      multiples(from, to, Math.max(1, roundStep((to - from) / most))).map((chunk) => [chunk, String(chunk)]),
    nameOf: (chunk) => `chunk ${chunk}`,
  });
  show(byId("spending-title"), campaign.hasCores() ? "Core-hours" : "Hours of run time");
  showPlot("spending", {
    points: spending,
    series: [
      ["completed", "spent"],
      ["failed", "lost"],
    ],
    limit: status.budget ?? undefined,
    isFilled: true,
    ticks: timeTicks,
    nameOf: localTime,
  });
}
