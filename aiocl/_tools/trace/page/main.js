// Connects the mouse and the keyboard to the timeline and the panel.

const timeline = new Timeline(byId("timeline"), byId("overview"), byId("scroller"));

function select(record, reveal = false) {
  choice.selected = record;
  if (record && reveal) timeline.reveal(record);
  fillPanel();
  timeline.redraw();
}

function hover(record, event) {
  const tip = byId("tip");
  tip.hidden = !record;
  timeline.canvas.style.cursor = record ? "pointer" : "grab";
  if (record) {
    const figure = record.status ? record.state : formatTime(record.bar.end - record.bar.start);
    const scope = record.scope ? `\nin ${record.scope.slice(0, 300)}` : "";
    tip.textContent = `${record.title.slice(0, 300)}\n${figure} · ${record.site}${scope}`;
    tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 4)}px`;
    tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 4)}px`;
  }
  if (record !== choice.hovered) timeline.redraw();
  choice.hovered = record;
}

// `begin(press)` returns what to call as the pointer moves. A press that stays put is a click.
function onDrag(target, begin, click) {
  target.addEventListener("pointerdown", (press) => {
    if (press.button) return;
    const move = begin(press);
    let dragging = false;
    target.setPointerCapture(press.pointerId);
    target.onpointermove = (event) => {
      dragging ||= Math.hypot(event.clientX - press.clientX, event.clientY - press.clientY) > 3;
      if (dragging) move(event);
    };
    target.onpointerup = (event) => dragging || click(event);
    target.onlostpointercapture = () => (target.onpointermove = target.onpointerup = null);
  });
}

const recordUnder = (event) => timeline.recordAt(event.offsetX, event.offsetY);

onDrag(
  timeline.canvas,
  (press) => {
    const { from, to, scroller } = timeline;
    const top = scroller.scrollTop;
    return (event) => {
      const shift = ((press.clientX - event.clientX) * (to - from)) / timeline.plotWidth;
      timeline.show(from + shift, to + shift);
      scroller.scrollTop = top + press.clientY - event.clientY;
    };
  },
  (event) => select(recordUnder(event)),
);

const overviewTime = (event) => ((event.offsetX - GUTTER - MARGIN) * trace.span) / timeline.plotWidth;
onDrag(
  timeline.overview,
  (press) => {
    const anchor = overviewTime(press);
    return (event) => timeline.show(...[anchor, overviewTime(event)].sort((a, b) => a - b));
  },
  (event) => {
    const half = (timeline.to - timeline.from) / 2;
    timeline.show(overviewTime(event) - half, overviewTime(event) + half);
  },
);

timeline.canvas.addEventListener("pointermove", (e) => hover(e.buttons ? null : recordUnder(e), e));
timeline.canvas.addEventListener("pointerleave", () => hover(null));
timeline.canvas.addEventListener("dblclick", (event) => {
  const record = recordUnder(event);
  if (record) timeline.frame([record], 0.5);
  else timeline.zoom(0.25, timeline.time(event.offsetX));
});
timeline.canvas.addEventListener(
  "wheel",
  (event) => {
    if (event.offsetX < GUTTER) return; // over the names, the wheel scrolls
    event.preventDefault();
    const scale = event.deltaMode ? 30 : 1;
    const sideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
    if (sideways) timeline.pan(((event.deltaX || event.deltaY) * scale) / timeline.plotWidth);
    else timeline.zoom(Math.exp(event.deltaY * scale * 0.003), timeline.time(event.offsetX));
    hover(null);
  },
  { passive: false },
);

byId("search").addEventListener("input", (event) => {
  choice.matches = search(event.target.value);
  select(null);
});
byId("search").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !choice.matches?.size) return;
  const matches = [...choice.matches];
  const position = matches.indexOf(choice.selected);
  select(matches.at(event.shiftKey ? Math.max(position, 0) - 1 : (position + 1) % matches.length), true);
});

const showAll = () => timeline.show(0, trace.span);
const showCommands = () => timeline.frame(trace.records.filter((record) => record.kind === "command"));
const zoomIn = () => timeline.zoom(0.5, choice.selected?.bar.start);
const zoomOut = () => timeline.zoom(2);
const KEYS = new Map([
  ["+", zoomIn],
  ["=", zoomIn],
  ["-", zoomOut],
  ["0", showAll],
  ["ArrowLeft", () => timeline.pan(-0.2)],
  ["ArrowRight", () => timeline.pan(0.2)],
  ["f", () => choice.selected && timeline.frame([choice.selected], 0.5)],
  ["/", () => byId("search").focus()],
  ["Escape", () => select(null)],
]);
addEventListener("keydown", (event) => {
  if (event.target === byId("search") || event.ctrlKey || event.metaKey || event.altKey) return;
  if (KEYS.has(event.key)) event.preventDefault();
  KEYS.get(event.key)?.();
});

byId("zoom-in").addEventListener("click", zoomIn);
byId("zoom-out").addEventListener("click", zoomOut);
byId("fit").addEventListener("click", showAll);
byId("fit-commands").addEventListener("click", showCommands);
for (const id of ["arrows", "critical"]) byId(id).addEventListener("change", () => timeline.redraw());
timeline.scroller.addEventListener("scroll", () => timeline.redraw());
new ResizeObserver(() => timeline.redraw()).observe(timeline.scroller);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  timeline.readTheme();
  timeline.redraw();
});

fillHeader();
fillPanel();
showCommands(); // A build can take far longer than all the commands together.
timeline.draw();
