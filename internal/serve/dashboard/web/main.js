import { showCharts } from "./charts.js";
import { byId, element, fill } from "./dom.js";
import { backlog, count, millis, percent, seconds } from "./format.js";
import { showPlan } from "./plan.js";

const refreshMs = 1000;
const label = (query) => query.name || `query ${query.id.slice(0, 8)}`;
const isActive = (query) => query.state === "running" || query.state === "restarting";
const row = (...cells) => element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));

// By this id, a process that is ending waits for the page to fetch its last state.
const headers = { "Arrowstream-Viewer": Math.random().toString(36).slice(2) };
const moment = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });

async function get(path) {
  const answer = await fetch(path, { headers, signal: AbortSignal.timeout(5 * refreshMs) });
  if (!answer.ok) throw new Error(`${path}: ${answer.status}`);
  return answer.json();
}

function showTabs(queries, chosen) {
  fill(byId("queries"), ...queries.map((query) => element("a", {
    href: `#${query.runId}`, className: query.diagnosis.level, title: query.diagnosis.verdict,
    ariaCurrent: query.runId === chosen.runId ? "page" : null,
  }, label(query))));
}

function showSummary({ diagnosis, status, totals, completion, started, id }) {
  byId("summary").className = `card ${diagnosis.level}`;
  for (const part of ["verdict", "bottleneck", "advice"]) fill(byId(part), diagnosis[part]);
  Object.assign(byId("completion"), { hidden: !completion, value: completion?.share ?? 0 });
  fill(byId("status"), status.message === diagnosis.bottleneck ? "" : status.message);
  const last = totals.lastProgress ?? totals.restored;
  const batch = last ? `batch ${last.batchId} · ` : "";
  fill(byId("identity"), `${batch}since ${new Date(started).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })} · id ${id.slice(0, 8)}`);
}

function showFigures(query) {
  const { totals } = query;
  fill(byId("figures"), ...[
    ["Rows a second", count(Math.round(query.rowsPerSecond))],
    ["Rows read", count(totals.inputRows), `${count(totals.outputRows)} written`],
    ["Batch time", millis(query.history.findLast((p) => p.durationMs)?.durationMs.triggerExecution)],
    ["Workers busy", percent(query.busyRatio), `of ${totals.workers}`],
    ["Backlog", backlog(query.backlog), query.backlogSeconds >= 1 ? seconds(Math.round(query.backlogSeconds)) : ""],
    ["Late rows", count(totals.lateRows), totals.malformedRecords ? `${count(totals.malformedRecords)} malformed` : ""],
  ].map(([name, value, note = ""]) =>
    element("div", { className: "card" }, element("dt", {}, name), element("dd", {}, value, element("small", {}, note)))));
}

function showTables({ lastProgress: report, observedCounts }) {
  fill(byId("sources"), ...(report?.sources ?? []).map((s) => row(s.description, count(s.numInputRows), backlog(s.backlog))));
  fill(byId("sinks"), ...(report?.sinks ?? (report ? [report.sink] : [])).map((s) => row(s.description, count(s.numOutputRows))));
  const observed = Object.entries(report?.observedMetrics ?? {}).flatMap(([name, metrics]) =>
    Object.entries(metrics).map(([metric, value]) => {
      const total = observedCounts[name]?.[metric];
      return row(`${name} · ${metric}`, typeof value === "string" ? value : JSON.stringify(value), count(typeof total === "number" ? total : null));
    }));
  byId("observations").hidden = observed.length === 0;
  fill(byId("observed"), ...observed);
}

function show(queries, query) {
  document.title = query ? `${label(query)} · arrowstream` : "arrowstream";
  byId("empty").hidden = Boolean(query);
  byId("query").hidden = !query;
  showTabs(query ? queries : [], query);
  if (!query) return;
  showSummary(query);
  showFigures(query);
  showCharts(byId("charts"), query.history);
  showPlan(byId("plan"), query);
  showTables(query.totals);
}

// unanswered is how a query is shown once the process stops answering. A final state stays valid, but a live one does not.
function unanswered(query, since) {
  if (!query || !isActive(query)) return query;
  const diagnosis = {
    level: "bad", verdict: `No answer since ${moment(since)}`, operator: -1, advice: "",
    bottleneck: "The process has been killed, is stuck or cannot be reached. The figures below are from then.",
  };
  return { ...query, diagnosis, status: { message: "" }, completion: null };
}

// A failure stops the process's other queries, so it comes before those that have merely ended.
const choose = (queries) => queries.find((q) => `#${q.runId}` === location.hash) ?? queries.find(isActive) ??
  queries.findLast((q) => q.state === "failed") ?? queries.at(-1);

let answered;

async function refresh() {
  try {
    const queries = await get("api/queries");
    const chosen = choose(queries);
    answered = { queries, query: chosen && await get(`api/queries/${chosen.runId}`), at: Date.now() };
  } catch {
    showSilence();
    return;
  }
  byId("offline").hidden = true;
  byId("query").classList.remove("stale");
  show(answered.queries, answered.query);
}

function showSilence() {
  fill(byId("offline"), `No answer from the process${answered ? ` since ${moment(answered.at)}` : ""}.`);
  byId("offline").hidden = false;
  if (!answered) return;
  // For queries that were not in view, only the list is known, and it says how each ended.
  const chosen = choose(answered.queries);
  const query = chosen?.runId === answered.query?.runId ? answered.query : { ...chosen, history: [] };
  byId("query").classList.add("stale");
  show(answered.queries.map((q) => unanswered(q, answered.at)), unanswered(query, answered.at));
  byId("empty").hidden = true;
}

// A hidden page polls too, so that it can show how a query ended.
addEventListener("hashchange", refresh);
for (;;) {
  await refresh().catch(reportError);
  await new Promise((wake) => setTimeout(wake, refreshMs));
}
