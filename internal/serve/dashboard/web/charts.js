import { element } from "./dom.js";
import { bytes, count, millis, seconds } from "./format.js";

const phase = (...names) => (p) => p.durationMs && names.reduce((sum, name) => sum + (p.durationMs[name] ?? 0), 0);

// A line has a label, a colour and its value at a point. One with a format of its own gets the axis on the right.
const charts = [
  {
    title: "Rate", unit: "rows a second", format: count, missing: "A rate takes two batches.",
    lines: [
      { label: "input", colour: "blue", value: (p) => p.inputRowsPerSecond },
      // The first batch alone would show only how fast a burst was read.
      { label: "while busy", colour: "teal", value: (p) => (p.inputRowsPerSecond === null ? null : p.processedRowsPerSecond), bare: true },
    ],
  },
  {
    title: "Batch time", unit: "by phase", format: millis, stacked: true,
    lines: [
      { label: "plan", colour: "violet", value: phase("latestOffset", "queryPlanning", "getBatch") },
      { label: "run", colour: "blue", value: phase("addBatch") },
      { label: "commit", colour: "amber", value: phase("walCommit", "commitOffsets") },
    ],
  },
  {
    title: "Backlog", unit: "after each batch", format: count, missing: "The sources do not tell their backlog.",
    lines: [
      { label: "rows", colour: "amber", value: (p) => p.backlog && (p.backlog.rows ?? (p.backlog.waiting ? null : 0)) },
      { label: "size", colour: "violet", value: (p) => p.backlog && (p.backlog.bytes ?? (p.backlog.waiting ? null : 0)), format: bytes, bare: true },
    ],
  },
  {
    title: "Watermark lag", unit: "behind the clock", format: seconds, missing: "There is no watermark.",
    lines: [{ label: "lag", colour: "violet", value: (p) => p.watermarkLagSeconds }],
  },
  {
    title: "State", unit: "after eviction", format: count,
    lines: [
      { label: "rows", colour: "teal", value: (p) => p.stateRows },
      { label: "memory", colour: "blue", value: (p) => p.stateMemoryBytes, format: bytes, bare: true },
      { label: "disk", colour: "amber", value: (p) => p.stateDiskBytes, format: bytes, bare: true },
    ],
  },
  {
    title: "Late rows", unit: "that missed the watermark", format: count,
    lines: [{ label: "rows", colour: "rose", value: (p) => p.lateRows }],
  },
];

const height = 148;
const style = () => getComputedStyle(document.body);
const colour = (name, alpha = "") => () => style().getPropertyValue(`--${name}`) + alpha;
const clock = new Intl.DateTimeFormat([], { timeStyle: "medium", hourCycle: "h23" });

// Ticks fall on round values of the unit in which they are shown.
const powers = (base, most, factors) => Array.from({ length: most }, (_, i) => factors.map((f) => f * base ** i)).flat();
const decimal = powers(10, 16, [1, 2, 5]);
const steps = new Map([
  [count, decimal],
  [millis, decimal.map((n) => n / 1000)],
  [bytes, powers(2, 50, [1])],
  [seconds, [0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, ...decimal.map((n) => n * 86400)]],
]);

const axis = (more) => ({
  stroke: colour("muted"), font: `11px ${style().fontFamily}`, ticks: { show: false }, grid: { stroke: colour("grid"), width: 1 }, ...more,
});
const valueAxis = (format, more) => axis({ size: 52, space: 24, incrs: steps.get(format), values: (_, ticks) => ticks.map(format), ...more });
const fromZero = { range: (_, least, most) => [Math.min(0, least * 1.1), most > 0 ? most * 1.15 : 1] };
// The range comes from the points themselves, since uPlot widens that of a single one to years.
const timeRange = ({ data: [times] }) => (times?.length ? [Math.min(times[0], times.at(-1) - 10), times.at(-1)] : [0, 10]);

class Chart {
  constructor(spec, parent) {
    // A stack is drawn from the top, so that each band covers the lower part of the one before.
    this.lines = spec.stacked ? spec.lines.toReversed() : spec.lines;
    this.spec = spec;
    this.values = [];
    this.missing = element("p", { className: "missing" });
    const frame = element("div", {});
    parent.append(element("div", { className: "card chart" }, element("h2", {}, spec.title, element("small", {}, spec.unit)), frame, this.missing));
    const right = this.lines.find((line) => line.format);
    this.plot = new uPlot({
      width: frame.clientWidth, height, padding: [10, right ? 0 : 8, 0, 0],
      cursor: { y: false, drag: { x: false }, sync: { key: "all" }, points: { show: !spec.stacked } },
      legend: { markers: { width: 0, fill: (_, i) => `var(--${this.lines[i - 1].colour})` } },
      scales: { x: { range: timeRange }, y: fromZero, right: fromZero },
      axes: [
        axis({ size: 22, space: 76, incrs: steps.get(seconds).filter((s) => s >= 1), grid: { show: false }, values: (_, ticks) => ticks.map((t) => clock.format(t * 1000)) }),
        this.leftAxis(spec.format),
        ...(right ? [this.rightAxis(right.format)] : []),
      ],
      series: [{}, ...this.lines.map((line, i) => this.series(line, i))],
    }, [[]], frame);
    new ResizeObserver(() => this.plot.setSize({ width: frame.clientWidth, height })).observe(frame);
  }

  // An axis has no labels while its lines have nothing to show.
  leftAxis(format) {
    return valueAxis(format, { values: (_, ticks) => (this.values[0]?.some((v) => v !== null) ? ticks.map(format) : []) });
  }

  rightAxis(format) {
    const isUsed = () => this.lines.some((line, i) => line.format && this.values[i]?.some(Boolean));
    return valueAxis(format, {
      scale: "right", side: 1, size: () => (isUsed() ? 58 : 8), grid: { show: false }, values: (_, ticks) => (isUsed() ? ticks.map(format) : []),
    });
  }

  series(line, i) {
    return {
      label: line.label, scale: line.format ? "right" : "y",
      stroke: colour(line.colour), width: this.spec.stacked ? 0 : 1.75,
      fill: line.bare ? undefined : colour(line.colour, this.spec.stacked ? "" : "22"),
      points: { show: (plot) => plot.data[0].length < 3 },
      // The legend gives the line's own value, under the cursor or else the latest.
      value: (_plot, _value, _series, at) => (line.format ?? this.spec.format)(this.values[i]?.at(at ?? -1)),
    };
  }

  show(points) {
    this.values = this.lines.map((line) => points.map((p) => line.value(p) ?? null));
    const stack = (values, i) => values.map((_, at) => this.values.slice(i).reduce((sum, below) => sum + below[at], 0));
    // A second line that is zero throughout would only hide the first.
    const unlessZero = (values, i) => (i === 0 || values.some(Boolean) ? values : values.map(() => null));
    this.plot.setData([points.map((p) => Date.parse(p.time) / 1000), ...this.values.map(this.spec.stacked ? stack : unlessZero)]);
    this.missing.hidden = this.values.some((values) => values.some((v) => v !== null));
    const beforeBatches = points.length > 0 ? "No batch has run since the start." : "No batch has run yet.";
    this.missing.textContent = (points.some((p) => p.durationMs) && this.spec.missing) || beforeBatches;
  }
}

let made;

export function showCharts(parent, points) {
  made ??= charts.map((spec) => new Chart(spec, parent));
  for (const chart of made) chart.show(points);
}

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => made?.forEach((chart) => chart.plot.redraw()));
