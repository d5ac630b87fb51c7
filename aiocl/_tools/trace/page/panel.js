// The side panel: an overview, search results, or one record. The user's text is only ever text.

const PAGE = 8;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.flat().filter(Boolean));
  return made;
}

function button(className, action, ...children) {
  const made = element("button", className, ...children);
  made.addEventListener("click", action);
  return made;
}

function item(record, aside = record.site, figure, title = record.title) {
  figure ??= record.status ? record.state.split(" (")[0] : formatTime(record.bar.end - record.bar.start);
  return button(
    record.status < 0 ? "item failed" : "item",
    () => select(record, true),
    element("b", "", title),
    element("span", "faint", aside),
    element("span", "", figure),
  );
}

// Shows the first few entries, and more each time it is asked.
function section(title, entries, render, first = PAGE) {
  if (!entries.length) return null;
  const list = element("div");
  let shown = 0;
  const more = button("link", () => extend(Math.max(shown * 2, 50)));
  const extend = (count) => {
    list.append(...entries.slice(shown, count).flatMap((entry) => render(entry)));
    shown = count;
    more.textContent = `${(entries.length - shown).toLocaleString("en")} more…`;
    more.hidden = shown >= entries.length;
  };
  extend(first);
  return element("section", "", element("h3", "", title), list, more);
}

function findingBlock({ kind, message, records }) {
  const text = element("pre", "finding", element("b", "", `${kind}: `), message);
  return [text, ...records.map((record) => item(record))];
}

function hazardBlock({ message, pairs }) {
  const text = element("pre", "possible", element("b", "", "possible hazard: "), message);
  return [text, ...pairs[0].map((record) => item(record))];
}

const savingText = (saving) => (saving ? `saves ${formatTime(saving)}` : "saves no time");

// A group shows the wait that saves the most, and a click selects the command that waits.
function needlessBlock(alike) {
  const [{ source, target, saving }] = alike;
  return [
    item(target, target.site + repeats(alike.length), savingText(saving)),
    element("div", "faint below", `waits for ${source.title} (${source.site})`),
  ];
}

function failureBlock(record) {
  return record === trace.failures[0] && record.error
    ? [element("pre", "", record.error), item(record)]
    : [item(record)];
}

// Joins each run of steps that have the same title and line.
function criticalRuns() {
  const runs = [];
  for (const record of trace.critical) {
    const { title: name, site } = record;
    if (runs.at(-1)?.name !== name || runs.at(-1).site !== site) {
      runs.push({ name, site, longest: record, count: 0, time: 0 });
    }
    const run = runs.at(-1);
    run.count++;
    run.time += record.duration;
    if (record.duration > run.longest.duration) run.longest = record;
  }
  return runs;
}

const repeats = (count) => (count > 1 ? ` × ${count.toLocaleString("en")}` : "");

function totalItem({ name, site, longest, count, time }) {
  return item(longest, site + repeats(count), formatTime(time), name);
}

function introduced(made, text) {
  made?.firstChild.after(element("div", "faint", text));
  return made;
}

function overviewPanel() {
  const length = trace.critical.reduce((time, record) => time + record.duration, 0);
  return [
    section("Failures", trace.failures, failureBlock, 5),
    section("Findings", trace.findings, findingBlock, 3),
    introduced(
      section("Possible hazards", trace.hazards, hazardBlock, 3),
      "Judged by whole arguments. The checks can tell if they are real.",
    ),
    section("Unfinished", trace.unfinished, item, 5),
    introduced(section("Needless waits", trace.needless, needlessBlock, 5), trace.needlessVerdict),
    trace.overlap && element("section", "", element("h3", "", "Overlap"), trace.overlap),
    introduced(
      section("Critical path", criticalRuns(), totalItem),
      `${formatTime(length)} in ${counted(trace.critical.length, "step")}`,
    ),
    ...trace.totals.map(({ heading, rows }) => section(heading, rows, totalItem)),
  ];
}

function matchesPanel(matches) {
  const title = `${matches.length.toLocaleString("en")} found`;
  return [section(title, matches, item, 50) ?? element("h3", "", "Nothing found")];
}

function accessLine({ name, start, end }) {
  return element("div", "access", name, element("span", "faint", ` bytes ${start} to ${end - 1}`));
}

function caption(edge) {
  const { reason, strength, saving } = edge;
  if (isNeedless(edge)) return `needless, ${savingText(saving)}`;
  return reason + { certain: "", assumed: " (assumed)", none: " (orders nothing)" }[strength];
}

function recordPanel(record) {
  const at = (time) => time !== undefined && formatTime(time, Math.max(1, Math.min(time / 1000, 1000)));
  const isCommand = record.kind === "command";
  const facts = [
    ["Name", record.label && record.name],
    ["Status", record.state],
    ["Scope", record.scope],
    ["Queue", record.queue],
    ["Worker", record.worker],
    [isCommand ? "Size" : "Detail", record.detail],
    ["Memory", isCommand && !record.writes && "not known"],
    [isCommand ? "Enqueued at" : "Made at", record.site],
    ["In", record.line && record.file.replace(/[^/]*$/, "")],
    ["Ran for", record.duration && formatTime(record.duration)],
    ["Waited for", isCommand && record.started > 0 && formatTime(record.started - record.queued)],
    ["Queued", isCommand && at(record.queued)],
    ["Submitted", isCommand && at(record.submitted)],
    ["Started", at(record.kind === "user event" ? record.queued : record.started)],
    ["Ended", at(record.ended)],
  ].filter(([, value]) => value);
  return [
    button("link", () => select(null), choice.matches ? "← Results" : "← Overview"),
    element("h2", "", record.title),
    element("div", "faint", record.kind + (record.critical ? ", on the critical path" : "")),
    record.error && element("pre", "", record.error),
    element("dl", "", facts.flatMap(([name, value]) => [element("dt", "", name), element("dd", "", value)])),
    section("Findings", record.findings, findingBlock),
    section("Possible hazards with", record.hazards, item),
    section("Reads", record.reads ?? [], accessLine),
    section("Writes", record.writes ?? [], accessLine),
    section("Comes after", record.before, (edge) => item(edge.source, caption(edge))),
    section("Comes before", record.after, (edge) => item(edge.target, caption(edge))),
  ];
}

function fillPanel() {
  const { selected, matches } = choice;
  const parts = selected ? recordPanel(selected) : matches ? matchesPanel([...matches]) : overviewPanel();
  byId("panel").replaceChildren(...parts.filter(Boolean));
  byId("panel").scrollTop = 0;
}

function fillHeader() {
  const commands = trace.records.filter((record) => record.kind === "command").length;
  const queues = trace.tracks.filter((track) => track.group === "Queues").length;
  const badge = (entries, className, text) => entries.length && element("span", `badge ${className}`, text);
  const parts = [
    element("span", "", `${counted(commands, "command")} on ${counted(queues, "queue")}`),
    badge(trace.failures, "failed", counted(trace.failures.length, "failure")),
    badge(trace.findings, "finding", counted(trace.findings.length, "finding")),
    badge(trace.hazards, "possible", counted(trace.hazards.length, "possible hazard")),
    badge(trace.needless, "needless", counted(trace.needlessArrows.length, "needless wait")),
    badge(trace.unfinished, "", `${trace.unfinished.length.toLocaleString("en")} unfinished`),
  ];
  byId("totals").append(...parts.filter(Boolean));
  const marked = {
    failed: trace.failures,
    finding: trace.findings,
    possible: trace.hazards,
    needless: trace.needless,
    unfinished: trace.unfinished,
  };
  for (const [key, entries] of Object.entries(marked)) {
    document.querySelector(`.key.${key}`).parentNode.hidden = !entries.length;
  }
  byId("notes").append(...trace.notes.map((note) => element("div", "", note)));
}
