import { element, fill } from "./dom.js";
import { count, millis, percent } from "./format.js";

const step = { narrowest: 150, widest: 280, height: 100, across: 36, down: 16 };

// layOut puts each operator to the right of its inputs, which come first in the list. A row is a chain: an operator
// continues the row of an input that is still the last of its row, and otherwise begins another.
function layOut(operators) {
  const places = [];
  const rows = [];
  for (const { inputs } of operators) {
    const before = inputs.map((i) => places[i]);
    const row = before.find((p) => rows[p.row].at(-1) === p)?.row ?? rows.push([]) - 1;
    const place = { row, column: Math.max(0, ...before.map((p) => p.column + 1)) };
    places.push(place);
    rows[row].push(place);
  }
  return { places, rows, columns: 1 + Math.max(0, ...places.map((p) => p.column)) };
}

const middle = (place) => place.row * (step.height + step.down) + step.height / 2;
const left = (place, width) => place.column * (width + step.across);

// bend goes from one level to another within the gap that starts at x, by two rounded corners.
function bend(x, y1, y2) {
  const turn = 8 * Math.sign(y2 - y1);
  return `H${x + 7}q8 0 8 ${turn}V${y2 - turn}q0 ${turn} 8 ${turn}`;
}

// route changes level only between columns, and runs where no operator is: past the end of a row, before its start, or between two rows.
function route(from, to, rows, width) {
  const [start, lastGap, y1, y2] = [left(from, width) + width, left(to, width) - step.across, middle(from), middle(to)];
  let path = `M${start} ${y1}`;
  if (start === lastGap || rows[from.row].at(-1) === from) {
    path += `H${lastGap}${bend(lastGap, y1, y2)}`;
  } else {
    const y = rows[to.row][0] === to ? y2 : y2 + Math.sign(y1 - y2 || 1) * (step.height + step.down) / 2;
    path += `${bend(start, y1, y)}H${lastGap}${bend(lastGap, y, y2)}`;
  }
  return `${path}h11m-4 -4l4 4l-4 4`;
}

function arrows(routes) {
  const shape = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const svg = shape("svg");
  for (const d of routes) svg.appendChild(shape("path")).setAttribute("d", d);
  return svg;
}

function box(operator, share, hot) {
  const pair = (...parts) => element("div", { className: "pair" }, ...parts);
  const bar = element("div", { className: "bar" });
  bar.style.width = percent(share);
  const isEnd = operator.inputs.length === 0 || operator.name === "Write";
  return element("div", { className: `step${isEnd ? " end" : ""}${hot ? " hot" : ""}`, title: `${operator.name} ${operator.detail}` },
    pair(element("strong", {}, operator.name), element("span", { className: "share" }, percent(share))),
    element("div", { className: "detail" }, operator.detail),
    pair(element("span", {}, `${count(operator.outputRows)} rows`), element("span", {}, millis(operator.time / 1e6))),
    element("div", { className: "track" }, bar));
}

export function showPlan(parent, query) {
  const { operators } = query.totals;
  const { places, rows, columns } = layOut(operators);
  const fitting = Math.floor((parent.parentElement.clientWidth + step.across) / columns) - step.across;
  const width = Math.max(step.narrowest, Math.min(fitting, step.widest));
  parent.style.width = `${columns * (width + step.across) - step.across}px`;
  parent.style.height = `${rows.length * (step.height + step.down) - step.down}px`;
  const routes = operators.flatMap(({ inputs }, i) => inputs.map((input) => route(places[input], places[i], rows, width)));
  fill(parent, arrows(routes), ...operators.map((operator, i) => {
    const made = box(operator, query.operatorShares[i], i === query.diagnosis.operator);
    const [x, y] = [left(places[i], width), middle(places[i]) - step.height / 2];
    Object.assign(made.style, { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${step.height}px` });
    return made;
  }));
}
