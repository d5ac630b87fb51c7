// The trace as linked objects, and what the user has chosen. Times are nanoseconds from the start.
"use strict";

const byId = (id) => document.getElementById(id);

const trace = (() => {
  const { aiocl: header, records, view } = JSON.parse(byId("aiocl-trace").textContent);
  const index = new Map(records.map((record) => [record.id, record]));
  const known = (ids) => ids.map((id) => index.get(id)).filter(Boolean);

  for (const record of records) {
    const file = record.file.split("/").pop();
    record.title = record.label || record.name;
    record.site = record.line ? `${file}:${record.line}` : record.file;
    record.state = view.states[record.id] ?? "complete";
    record.duration = Math.max(0, record.ended - record.started) || 0;
    record.before = [];
    record.after = [];
    record.findings = [];
    record.hazards = [];
    for (const use of ["reads", "writes"]) record[use] = record[use]?.map((place) => header.accesses[place]);
  }
  // If there are many, those from the same two lines of the program are in one group.
  const needless = view.needless.map((alike) =>
    alike.map(([source, target, saving]) => {
      return { source: index.get(source), target: index.get(target), strength: "needless", saving };
    }),
  );
  const savings = new Map(needless.flat().map((wait) => [`${wait.source.id} ${wait.target.id}`, wait.saving]));
  const edges = [];
  for (const [position, target] of records.entries()) {
    let drawn = new Set(view.arrows[position]);
    if (target.kind === "wait" && drawn.size > 3) {
      // Until it is selected, a wait for many things shows only the one that kept it longest.
      const end = (id) => index.get(id).ended ?? Infinity;
      drawn = new Set([[...drawn].reduce((a, b) => (end(b) > end(a) ? b : a))]);
    }
    for (const [id, reason, strength] of target.edges) {
      const source = index.get(id);
      if (!source) continue;
      const saving = reason === "wait list" ? savings.get(`${id} ${target.id}`) : undefined;
      const edge = { source, target, reason, strength, saving };
      if (drawn.has(id)) edges.push(edge);
      target.before.push(edge);
      source.after.push(edge);
    }
    if (target.kind === "wait") {
      const awaited = target.before.filter(({ source }) => source.kind !== "wait" && source.kind !== "callback");
      const subject = target.detail ?? (awaited.length === 1 && awaited[0].source.title);
      if (subject) target.title += `: ${subject}`;
    }
  }
  const findings = header.findings.map((found) => ({ ...found, records: known(found.records) }));
  for (const found of findings) found.records.forEach((record) => record.findings.push(found));
  const hazards = view.hazards.map(({ message, pairs }) => ({ message, pairs: pairs.map(known) }));
  for (const [one, other] of hazards.flatMap(({ pairs }) => pairs)) {
    one.hazards.push(other);
    other.hazards.push(one);
  }
  const totals = Object.entries(view.totals).map(([heading, rows]) => {
    const total = ([name, site, time, count, id]) => ({ name, site, time, count, longest: index.get(id) });
    return { heading, rows: rows.map(total) };
  });
  const critical = known(view.critical);
  for (const record of critical) record.critical = true;
  const assumedSteps = new Set(view.assumedSteps);
  const criticalArrows = critical.slice(1).map((target, i) => {
    return { source: critical[i], target, strength: assumedSteps.has(target.id) ? "assumed" : "certain" };
  });

  for (const track of view.tracks) {
    track.bars = track.bars.map(([id, start, end, level]) => {
      const bar = { record: index.get(id), start, end, level };
      bar.record.bar ??= bar; // arrows attach to a record's first bar, not to its worker's
      return bar;
    });
  }
  return {
    records: [...records].sort((a, b) => a.id - b.id),
    arrows: edges,
    findings,
    hazards,
    hazardPairs: hazards.flatMap(({ pairs }) => pairs),
    needless,
    needlessArrows: needless.flat(),
    needlessVerdict: view.needlessVerdict,
    overlap: view.overlap,
    totals,
    critical,
    criticalArrows,
    failures: known(view.failures),
    unfinished: records.filter((record) => record.ended === undefined),
    tracks: view.tracks,
    notes: view.notes,
    span: Math.max(view.span, 1000),
  };
})();

const choice = { selected: null, hovered: null, matches: null };

function search(text) {
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  if (!words.length) return null;
  const matches = trace.records.filter((r) => {
    r.text ??= [r.label, r.name, r.kind, r.site, r.scope, r.queue, r.worker, r.state, r.detail, r.error]
      .concat(r.findings.map((found) => found.kind))
      .concat([...(r.reads ?? []), ...(r.writes ?? [])].map((access) => access.name))
      .concat(r.hazards.length ? "possible hazard" : [], r.before.some(isNeedless) ? "needless wait" : [])
      .join("\n")
      .toLowerCase();
    return words.every((word) => r.text.includes(word));
  });
  return new Set(matches);
}

// `resolution` is the smallest difference that must show; without it, three digits do.
function formatTime(time, resolution) {
  const units = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]];
  const [size, unit] = units.find(([size]) => time >= size) ?? [1, "ns"];
  if (time <= 0) return "0";
  const step = resolution ?? Math.max(time / 1000, 1);
  const digits = (resolution ? Math.ceil : Math.floor)(Math.log10(size / step) - 1e-9);
  return `${(time / size).toFixed(Math.max(0, digits))} ${unit}`;
}

const isNeedless = (edge) => edge.saving !== undefined;
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
