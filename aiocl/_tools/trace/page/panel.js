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

function item(record, aside = record.site, figure) {
  figure ??= record.status ? record.state.split(" (")[0] : formatTime(record.bar.end - record.bar.start);
  return button(
    record.status < 0 ? "item failed" : "item",
    () => select(record, true),
    element("b", "", record.title),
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

function failureBlock(record) {
  return record === trace.failures[0] && record.error
    ? [element("pre", "", record.error), item(record)]
    : [item(record)];
}

// Joins records of one title and line; `key` says which may be joined.
function grouped(records, key) {
  const groups = new Map();
  for (const record of records) {
    const name = key(record);
    if (!groups.has(name)) groups.set(name, { longest: record, count: 0, time: 0 });
    const group = groups.get(name);
    group.count++;
    group.time += record.duration;
    if (record.duration > group.longest.duration) group.longest = record;
  }
  return [...groups.values()];
}

function groupItem({ longest, count, time }) {
  const repeats = count > 1 ? ` × ${count.toLocaleString("en")}` : "";
  return item(longest, longest.site + repeats, formatTime(time));
}

function overviewPanel() {
  const place = (record) => `${record.title}\n${record.site}`;
  let run = 0;
  let last = null;
  const runOf = (record) => (place(record) === last ? run : ((last = place(record)), ++run));
  const work = trace.records.filter((record) => record.duration && record.kind !== "wait");
  const length = trace.critical.reduce((time, record) => time + record.duration, 0);
  const path = section("Critical path", grouped(trace.critical, runOf), groupItem);
  path?.firstChild.after(
    element("div", "faint", `${formatTime(length)} in ${counted(trace.critical.length, "step")}`),
  );
  return [
    section("Failures", trace.failures, failureBlock, 5),
    section("Findings", trace.findings, findingBlock, 3),
    section("Unfinished", trace.unfinished, item, 5),
    path,
    section("Running time", grouped(work, place).sort((a, b) => b.time - a.time), groupItem),
  ];
}

function matchesPanel(matches) {
  const title = `${matches.length.toLocaleString("en")} found`;
  return [section(title, matches, item, 50) ?? element("h3", "", "Nothing found")];
}

function caption({ reason, strength }) {
  return reason + { certain: "", assumed: " (assumed)", none: " (orders nothing)" }[strength];
}

function recordPanel(record) {
  const at = (time) => time !== undefined && formatTime(time, Math.max(1, Math.min(time / 1000, 1000)));
  const isCommand = record.kind === "command";
  const facts = [
    ["Name", record.label && record.name],
    ["Status", record.state],
    ["Queue", record.queue],
    ["Worker", record.worker],
    [isCommand ? "Size" : "Detail", record.detail],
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
    badge(trace.unfinished, "", `${trace.unfinished.length.toLocaleString("en")} unfinished`),
  ];
  byId("totals").append(...parts.filter(Boolean));
  byId("notes").append(...trace.notes.map((note) => element("div", "", note)));
}
