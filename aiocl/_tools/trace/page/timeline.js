// Draws the timeline and the strip above it. A frame paints each pixel of a row about once.

const GUTTER = 132;
const MARGIN = 12;
const RULER = 24;
const HEADING = 24;
const LEVEL = 28;
const BAR = 20;
const MIN_BAR = 3;
const MAX_LEVELS = 12;
const MAX_ARROWS = 400;
const MIN_SPAN = 100;
const HUES = [212, 160, 262, 190, 98, 236, 48, 138];
const DASHES = { certain: [], assumed: [5, 3], none: [1, 3], needless: [7, 3] }; // for each kind of arrow
const FONT = "12px system-ui, sans-serif";

class Timeline {
  constructor(canvas, overview, scroller) {
    Object.assign(this, { canvas, overview, scroller, from: 0, to: trace.span });
    this.headings = [];
    let y = RULER;
    for (const track of trace.tracks) {
      if (this.headings.at(-1)?.name !== track.group) {
        this.headings.push({ name: track.group, y });
        y += HEADING;
      }
      track.y = y;
      track.levels = 1;
      for (const bar of track.bars) {
        bar.level %= MAX_LEVELS;
        bar.y = y + 4 + bar.level * LEVEL + LEVEL / 2;
        track.levels = Math.max(track.levels, bar.level + 1);
      }
      y += track.height = track.levels * LEVEL + 8;
    }
    this.height = y;
    this.readTheme();
  }

  readTheme() {
    const style = getComputedStyle(document.documentElement);
    const names = "paper shade rule ink faint accent critical failed finding needless idle tone".split(" ");
    const pairs = names.map((name) => [name, style.getPropertyValue(`--${name}`).trim()]);
    const colors = (this.colors = Object.fromEntries(pairs));
    const fills = new Map();
    for (const record of trace.records) {
      // A sliver of a bar has no text on it, and needs a stronger colour to be seen.
      if (record.kind === "wait") [record.fill, record.sliver] = [colors.idle, colors.faint];
      else if (record.status < 0) record.fill = record.sliver = colors.failed;
      else {
        const hue = HUES[fills.size % HUES.length];
        const shades = () => [`hsl(${hue} 58% ${colors.tone})`, `hsl(${hue} 52% 54%)`];
        if (!fills.has(record.name)) fills.set(record.name, shades());
        [record.fill, record.sliver] = fills.get(record.name);
      }
    }
    this.density = null;
  }

  get plotWidth() {
    return Math.max(1, this.width - GUTTER - 2 * MARGIN);
  }

  x(time) {
    return GUTTER + MARGIN + ((time - this.from) * this.plotWidth) / (this.to - this.from);
  }

  time(x) {
    return this.from + ((x - GUTTER - MARGIN) * (this.to - this.from)) / this.plotWidth;
  }

  show(from, to) {
    const span = clamp(to - from, MIN_SPAN, trace.span);
    this.from = clamp((from + to - span) / 2, 0, trace.span - span);
    this.to = this.from + span;
    this.redraw();
  }

  zoom(factor, around = (this.from + this.to) / 2) {
    const span = this.to - this.from;
    factor = clamp(span * factor, MIN_SPAN, trace.span) / span;
    this.show(around - (around - this.from) * factor, around + (this.to - around) * factor);
  }

  pan(fraction) {
    const shift = (this.to - this.from) * fraction;
    this.show(this.from + shift, this.to + shift);
  }

  frame(records, margin = 0.03) {
    if (!records.length) return;
    const from = records.reduce((time, record) => Math.min(time, record.bar.start), Infinity);
    const to = records.reduce((time, record) => Math.max(time, record.bar.end), 0);
    const room = Math.max(to - from, 2000) * margin;
    this.show(from - room, to + room);
  }

  reveal(record) {
    const { start, end, y } = record.bar;
    const middle = (start + end) / 2;
    const half = (this.to - this.from) / 2;
    if (end > start && this.x(end) - this.x(start) < MIN_BAR) this.frame([record], 20);
    else if (end < this.from || start > this.to) this.show(middle - half, middle + half);
    const { scrollTop, clientHeight } = this.scroller;
    if (y < scrollTop + RULER + LEVEL || y > scrollTop + clientHeight - LEVEL) {
      this.scroller.scrollTop = y - clientHeight / 2;
    }
  }

  recordAt(x, y) {
    if (x < GUTTER || y < RULER) return null;
    y += this.scroller.scrollTop;
    const track = trace.tracks.find((track) => y >= track.y && y < track.y + track.height);
    let nearest = null;
    let least = MIN_BAR + 3;
    for (const bar of track?.bars ?? []) {
      const distance = Math.max(this.x(bar.start) - x, x - this.x(bar.end), 0);
      if (Math.abs(bar.y - y) <= LEVEL / 2 && distance < least) [nearest, least] = [bar, distance];
    }
    return nearest?.record ?? null;
  }

  redraw() {
    this.pending ||= requestAnimationFrame(() => {
      this.pending = 0;
      this.draw();
    });
  }

  draw() {
    const { clientHeight, scrollTop } = this.scroller;
    byId("spacer").style.height = `${Math.max(0, this.height - clientHeight)}px`;
    this.width = this.canvas.clientWidth;
    this.showsCritical = byId("critical").checked;
    const pen = freshPen(this.canvas);
    const visible = (track) => track.y + track.height > scrollTop && track.y < scrollTop + clientHeight;
    const tracks = trace.tracks.filter(visible);
    const ticks = this.ticks();

    pen.fillStyle = this.colors.rule;
    pen.globalAlpha = 0.5;
    for (const { x } of ticks) pen.fillRect(x, 0, 1, clientHeight);
    pen.globalAlpha = 1;
    pen.save();
    pen.translate(0, -scrollTop);
    this.drawRows(pen, tracks);
    pen.beginPath();
    pen.rect(GUTTER, scrollTop, this.width, clientHeight);
    pen.clip();
    for (const track of tracks) this.drawBars(pen, track);
    const allArrows = !byId("arrows").checked || this.drawArrows(pen);
    this.drawFindings(pen);
    for (const record of [choice.hovered, choice.selected]) if (record) this.drawChosen(pen, record);
    pen.restore();
    this.drawRuler(pen, ticks);
    this.drawOverview();

    byId("range").textContent = `${formatTime(this.to - this.from)} shown`;
    byId("hint").textContent = allArrows
      ? "Scroll to zoom, drag to pan, click for details"
      : "Zoom in or click a bar to see its arrows";
  }

  ticks() {
    const least = ((this.to - this.from) * 110) / this.plotWidth;
    const power = 10 ** Math.floor(Math.log10(least));
    const step = [1, 2, 5, 10].map((n) => n * power).find((step) => step >= least);
    const ticks = [];
    for (let n = Math.ceil(this.from / step); n * step <= this.to; n++) {
      ticks.push({ x: Math.round(this.x(n * step)), text: formatTime(n * step, step) });
    }
    return ticks;
  }

  drawRuler(pen, ticks) {
    pen.fillStyle = this.colors.paper;
    pen.fillRect(0, 0, this.width, RULER);
    pen.fillStyle = this.colors.rule;
    pen.fillRect(0, RULER - 1, this.width, 1);
    pen.fillStyle = this.colors.faint;
    for (const { x, text } of ticks) {
      pen.fillRect(x, RULER - 7, 1, 6);
      pen.fillText(text, x + 4, RULER / 2);
    }
    if (!trace.records.length) pen.fillText("The trace is empty.", GUTTER, 2 * RULER);
  }

  drawRows(pen, tracks) {
    const { shade, rule, ink, faint } = this.colors;
    pen.font = `600 ${FONT}`;
    for (const { name, y } of this.headings) {
      pen.fillStyle = shade;
      pen.fillRect(0, y, this.width, HEADING);
      pen.fillStyle = faint;
      pen.fillText(name, 14, y + HEADING / 2);
    }
    pen.font = FONT;
    for (const { name, y, height } of tracks) {
      pen.fillStyle = rule;
      pen.fillRect(0, y + height - 1, this.width, 1);
      pen.fillRect(GUTTER - 1, y, 1, height);
      pen.fillStyle = ink;
      pen.fillText(fitted(pen, name, GUTTER - 20), 14, y + 4 + LEVEL / 2);
    }
  }

  extent(bar) {
    const left = Math.max(this.x(bar.start), GUTTER - 4);
    return [left, Math.max(Math.min(this.x(bar.end), this.width + 4) - left, MIN_BAR)];
  }

  drawBars(pen, track) {
    // Crowded bars hide each other, so the ones that matter are painted in later passes.
    const { matches } = choice;
    const bars = track.bars.filter((bar) => bar.end >= this.from && bar.start <= this.to);
    const paint = (bars, draw) => {
      const reached = new Array(track.levels).fill(-Infinity);
      for (const bar of bars) {
        const [left, width] = this.extent(bar);
        if (left + width < reached[bar.level] + 1) continue;
        reached[bar.level] = left + width;
        draw(bar, left, width);
      }
    };
    const whole = (bar, left, width) => this.drawBar(pen, bar, left, width);
    pen.globalAlpha = matches ? 0.2 : 1;
    paint(bars.filter(({ record }) => record.status >= 0), whole);
    paint(bars.filter(({ record }) => record.status < 0), whole);
    pen.fillStyle = this.colors.critical;
    paint(bars.filter(({ record }) => record.critical && this.showsCritical), (bar, left, width) =>
      pen.fillRect(left, bar.y + BAR / 2 - 1, width, 3),
    );
    pen.globalAlpha = 1;
    if (matches) paint(bars.filter(({ record }) => matches.has(record)), whole);
  }

  drawBar(pen, { record, y }, left, width) {
    const top = y - BAR / 2;
    pen.fillStyle = width > 8 ? record.fill : record.sliver;
    pen.beginPath();
    if (width > 8) pen.roundRect(left, top, width - 0.5, BAR, 3);
    else pen.rect(left, top, width, BAR);
    pen.fill();
    if (record.ended === undefined) stroke(pen, this.colors.ink, 1, [3, 2]);
    if (width < 28) return;
    pen.fillStyle = record.fill === this.colors.failed ? "#fff" : this.colors.ink;
    const inset = Math.max(left, GUTTER) + 5;
    pen.fillText(fitted(pen, record.title, left + width - inset - 4), inset, y);
  }

  // Returns whether there was room for all of them.
  drawArrows(pen) {
    const plain = this.distinctArrows(trace.arrows);
    const fade = choice.selected || choice.matches ? 0.25 : 0.7;
    if (plain) plain.forEach((ends) => this.drawArrow(pen, ends, this.colors.faint, 1, fade));
    if (this.showsCritical) {
      for (const ends of this.distinctArrows(trace.criticalArrows) ?? []) {
        this.drawArrow(pen, ends, this.colors.critical, 1.6, 1);
      }
    }
    for (const ends of this.distinctArrows(trace.needlessArrows) ?? []) {
      this.drawArrow(pen, ends, this.colors.needless, 2.2, 1);
    }
    return plain !== null;
  }

  // One for each few pixels; null if there would still be too many to read.
  distinctArrows(edges, most = MAX_ARROWS) {
    const arrows = new Map();
    for (const { source, target, reason, strength } of edges) {
      const [from, to] = [source.bar, target.bar];
      const holdsBackEnd = target.kind === "wait" || target.kind === "user event" || reason === "inner wait";
      const arrives = holdsBackEnd ? to.end : to.start;
      const leaves = reason === "callback start" ? from.start : clamp(arrives, from.start, from.end);
      if (Math.max(leaves, arrives) < this.from || Math.min(leaves, arrives) > this.to) continue;
      const [x1, x2] = [this.x(leaves), this.x(arrives)].map((x) => clamp(x, -2000, this.width + 2000));
      // Each wait follows the wait before it, and each callback the start of the one before it.
      const isRoutine = (source.kind === "wait" && reason) || reason === "callback start";
      if (from.y === to.y && (x2 - x1 < 10 || isRoutine)) continue;
      arrows.set(`${x1 >> 2} ${from.y} ${x2 >> 2} ${to.y}`, [x1, from.y, x2, to.y, DASHES[strength]]);
      if (arrows.size > most) return null;
    }
    return [...arrows.values()];
  }

  drawArrow(pen, [x1, y1, x2, y2, dashes], color, weight, alpha) {
    // Between rows it arrives from above or below, where no other bar is in its way.
    const down = Math.sign(y2 - y1);
    y2 -= (down * BAR) / 2;
    y1 += (down * BAR) / 2;
    pen.globalAlpha = alpha;
    pen.beginPath();
    pen.moveTo(x1, y1);
    pen.bezierCurveTo(x1, (y1 + y2) / 2, x2, (y1 + y2) / 2, x2, y2);
    stroke(pen, color, weight, dashes);
    pen.beginPath();
    pen.moveTo(x2, y2);
    for (const side of [-3, 3]) {
      if (down) pen.lineTo(x2 + side, y2 - 6 * down);
      else pen.lineTo(x2 - 6, y2 + side);
    }
    pen.fillStyle = color;
    pen.fill();
    pen.globalAlpha = 1;
  }

  drawFindings(pen) {
    const { finding, paper } = this.colors;
    const inView = ({ bar }) => bar.end >= this.from && bar.start <= this.to;
    const possible = trace.hazardPairs.filter((pair) => pair.some(inView));
    // If there are too many to read, an even sample shows where they lie.
    const stride = Math.ceil(possible.length / MAX_ARROWS);
    for (let i = 0; i < possible.length; i += stride) this.drawMarks(pen, possible[i], paper, finding);
    for (const { records } of trace.findings) this.drawMarks(pen, records, finding, paper);
  }

  // Draws a diamond on each record, and a dotted line through them.
  drawMarks(pen, records, fill, outline) {
    const marks = records.map(({ bar }) => [this.x((bar.start + bar.end) / 2), bar.y - BAR / 2]);
    pen.beginPath();
    for (const [x, y] of marks) pen.lineTo(clamp(x, -2000, this.width + 2000), y);
    stroke(pen, this.colors.finding, 1.5, [2, 3]);
    for (const [x, y] of marks) {
      pen.beginPath();
      for (const [dx, dy] of [[0, -6], [6, 0], [0, 6], [-6, 0]]) pen.lineTo(x + dx, y + dy);
      pen.closePath();
      pen.fillStyle = fill;
      pen.fill();
      stroke(pen, outline, 1.2);
    }
  }

  drawChosen(pen, record) {
    const { bar } = record;
    const [left, width] = this.extent(bar);
    if (bar.end >= this.from && bar.start <= this.to) {
      pen.beginPath();
      pen.roundRect(left - 1, bar.y - BAR / 2 - 1, width + 2, BAR + 2, 4);
      stroke(pen, this.colors.accent, record === choice.selected ? 2 : 1);
    }
    if (record !== choice.selected) return;
    // How long it sat in its queue.
    const enqueued = Math.max(this.x(record.queued), 0);
    pen.fillStyle = this.colors.accent;
    pen.fillRect(enqueued, bar.y + BAR / 2 + 3, Math.min(this.x(bar.start), this.width) - enqueued, 1);
    pen.fillRect(enqueued, bar.y + BAR / 2, 1, 7);
    for (const ends of this.distinctArrows(record.before.concat(record.after), Infinity)) {
      this.drawArrow(pen, ends, this.colors.accent, 1.6, 1);
    }
  }

  drawOverview() {
    const pen = freshPen(this.overview);
    const height = this.overview.clientHeight;
    const { faint, accent, failed, finding } = this.colors;
    const columns = Math.ceil(this.plotWidth) + 1;
    const column = (time) => clamp(Math.floor((time * this.plotWidth) / trace.span), 0, columns - 1);
    if (this.density?.length !== columns) {
      const changes = new Array(columns + 1).fill(0);
      this.alarms = new Map();
      for (const { bar, kind, status, findings } of trace.records) {
        if (kind === "wait") continue;
        if (status < 0) this.alarms.set(column(bar.end), failed);
        if (findings.length) this.alarms.set(column(bar.start), finding);
        if (kind === "user event") continue;
        changes[column(bar.start)]++;
        changes[column(bar.end) + 1]--;
      }
      let running = 0;
      this.density = changes.slice(0, -1).map((change) => Math.sqrt((running += change)));
    }
    const left = GUTTER + MARGIN;
    const most = Math.max(2, ...this.density);
    pen.fillStyle = faint;
    pen.fillText(`${formatTime(trace.span)} in all`, 14, height / 2);
    pen.globalAlpha = 0.45;
    this.density.forEach((busy, x) => pen.fillRect(left + x, height, 1, (-busy / most) * (height - 8)));
    pen.globalAlpha = 1;
    for (const [x, color] of this.alarms) {
      pen.fillStyle = color;
      pen.fillRect(left + x - 1, 2, 3, 7);
    }
    pen.beginPath();
    pen.rect(left + column(this.from), 0.5, column(this.to) - column(this.from) + 1, height - 1);
    stroke(pen, accent, 1);
    pen.fillStyle = accent;
    pen.globalAlpha = 0.1;
    pen.fill();
  }
}

function freshPen(canvas) {
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = FONT;
  pen.textBaseline = "middle";
  return pen;
}

function stroke(pen, color, weight, dashes = []) {
  pen.strokeStyle = color;
  pen.lineWidth = weight;
  pen.setLineDash(dashes);
  pen.stroke();
}

function fitted(pen, text, room) {
  const head = text.slice(0, 300);
  const width = pen.measureText(head).width;
  if (width <= room) return head;
  const kept = Math.floor((head.length * (room - 12)) / width);
  return kept > 0 ? `${head.slice(0, kept)}…` : "";
}
