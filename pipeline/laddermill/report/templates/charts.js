// Charts. Each is drawn anew whenever its box changes size.

const scale = (low, high, from, to) => (value) =>
  (high === low ? (from + to) / 2 : from + ((value - low) / (high - low)) * (to - from));
const trace = (pairs) => pairs.map(([x, y]) => `${x.toFixed(1)},${y.toFixed(1)}`).join(" ");
const extent = (values) => values.reduce(([low, high], v) => [Math.min(low, v), Math.max(high, v)], [Infinity, -Infinity]);
const [LEFT, RIGHT, TOP, BOTTOM] = [42, 16, 10, 22];

function ticks(low, high, most, smallest = 0) {
  const rough = Math.max((high - low) / most, smallest) || 1;
  const magnitude = 10 ** Math.floor(Math.log10(rough));
  const step = magnitude * [1, 2, 5, 10].find((factor) => factor * magnitude >= rough);
  const found = [];
  for (let n = Math.ceil(low / step); n * step <= high; n++) found.push(+(n * step).toPrecision(12));
  return found;
}

// The starts of some days, months or years, with their labels: as many as fit in so many pixels.
function dateTicks(first, last, width) {
  const [from, to] = [first, last].map((minute) => new Date(minute * 60000)).map((d) => d.getUTCFullYear() * 12 + d.getUTCMonth());
  if (last - first < 92 * DAY) return ticks(first / DAY, last / DAY, Math.min(width / 42, 14), 1).map((day) => [day * DAY, dayOf(day * DAY).slice(5)]);
  const fits = (months) => (last - first) / DAY / 30.4 / months <= Math.min(width / (months < 12 ? 58 : 38), 14);
  const step = [1, 2, 3, 4, 6, 12, 24, 36, 60, 120, 240, 300, 600, 1200].find(fits) ?? 12000;
  const found = [];
  for (let month = Math.ceil(from / step) * step; month <= to; month += step) {
    const minute = Date.UTC(Math.floor(month / 12), month % 12) / 60000;
    if (minute >= first) found.push([minute, dayOf(minute).slice(0, step < 12 ? 7 : 4)]);
  }
  return found;
}

// Clears a chart and draws its axes. Ticks are values with their labels. Returns the two scales.
function frame(svg, [left, right], [low, high], xTicks, yTicks) {
  const { width, height } = svg.getBoundingClientRect();
  const x = scale(left, right, LEFT, width - RIGHT);
  const y = scale(low, high, height - BOTTOM, TOP);
  svg.replaceChildren(
    ...yTicks.flatMap(([value, label]) => [
      shape("line", { class: "grid", x1: LEFT, x2: width - RIGHT, y1: y(value), y2: y(value) }),
      shape("text", { x: LEFT - 6, y: y(value) + 4, "text-anchor": "end" }, label),
    ]),
    ...xTicks(Math.max(2, Math.floor(width / 85)), width - LEFT - RIGHT).map(([value, label]) =>
      shape("text", { x: x(value), y: height - 5, "text-anchor": "middle" }, label)),
  );
  return [x, y];
}

function drawnToFit(svg, draw) {
  const box = element("div", {}, svg);
  new ResizeObserver(() => box.isConnected && draw()).observe(box);
  return box;
}

function sparkline(values) {
  if (!(values.length > 1)) return "";
  const [x, y] = [scale(0, values.length - 1, 2, 82), scale(...extent(values), 20, 2)];
  return shape("svg", { viewBox: "0 0 84 22", "aria-hidden": "true" },
    shape("polyline", { class: "line", points: trace(values.map((value, index) => [x(index), y(value)])) }),
    shape("circle", { class: "dot", cx: x(values.length - 1), cy: y(values.at(-1)), r: 2.2 }));
}

function histogram({ start, step, counts }) {
  const svg = shape("svg", { class: "spread", role: "img", "aria-label": "How many players have each rating" });
  const [end, tallest] = [start + step * counts.length, Math.max(...counts)];
  const labelled = (values) => values.map((value) => [value, value]);
  return drawnToFit(svg, () => {
    const [x, y] = frame(svg, [start, end], [0, tallest], (most) => labelled(ticks(start, end, most + 1)), labelled(ticks(0, tallest, 4, 1)));
    counts.forEach((players, index) => {
      const from = start + step * index;
      const box = { x: x(from) + 1, width: Math.max(1, x(from + step) - x(from) - 2), y: y(players), height: y(0) - y(players) };
      svg.append(shape("rect", { class: "column", rx: 2, ...box }, shape("title", {}, counted(players, "player"))));
    });
  });
}

// Each kind of mark has a shape of its own, so that none depends on colour.
const MARKS = {
  elsewhere: ["From other pools", "M-3,0a3,3 0 1,0 6,0a3,3 0 1,0 -6,0z"],
  decay: ["Decay", "M-4,-3h8l-4,7z"],
  carry: ["Carried into a new season", "M-4,3h8l-4,-7z"],
  penalty: ["Disconnect penalty", "M0,-5l5,5l-5,5l-5,-5z"],
  rules: ["The rules changed", "M-4,-4l8,4l-8,4z"],
  set: ["Set by hand", "M-4,-4h8v8h-8z"],
};
const mark = (kind, x, y) => shape("path", { class: `mark ${kind}`, d: MARKS[kind][1], transform: `translate(${x},${y})` });
// Page Up and Page Down cross the chart in about so many presses.
const PAGES = 10;

// The stops of a span, between the ratings that held as it began and as it ended.
function within(stops, first, last) {
  const line = stops.filter((stop) => !stop.isAside);
  const [before, end] = [line.findLast(({ minute }) => minute < first), line.findLast(({ minute }) => minute <= last)];
  const held = (stop, minute) => stop && !stop.isRough && stop.minute < minute && { minute, rating: stop.rating, width: stop.width };
  return present([held(before, first), stops.filter(({ minute }) => minute >= first && minute <= last), held(end, last)]);
}

// The band's half width at each stop. Between matches it runs evenly from one deviation to the next.
function withWidths(stops) {
  let [last, waiting] = [null, []];
  for (const stop of stops) {
    stop.width = stop.deviation ?? 0;
    if (stop.deviation) {
      for (const each of waiting) each.width = scale(last?.minute ?? stop.minute, stop.minute, (last ?? stop).deviation, stop.deviation)(each.minute);
      [last, waiting] = [stop, []];
    } else waiting.push(stop);
  }
  return stops;
}

// A curve has a name and `stops` in order. Each has a minute and a rating, and perhaps a deviation, a mark, a text
// and a match's row. The line passes by one that `isAside`, and runs straight on from one that `isRough`.
// One that `isStart` is the rating before the first match, which is drawn and cannot be pointed at.
function ratingChart(curves, [first, last]) {
  const svg = shape("svg", { id: "chart", role: "img", tabindex: 0, "aria-label": "Rating over time. The arrow keys step through it, and Page Up and Page Down jump." });
  const readout = element("p", { id: "readout", "aria-live": "polite" });
  const isPair = curves.length > 1;
  const inSpan = curves.map(({ stops }, curve) => within(withWidths(stops), first, last).map((stop) => ({ ...stop, curve })));
  const lines = inSpan.map((stops) => stops.filter((stop) => !stop.isAside));
  const visited = (isPair ? lines.flat().sort((a, b) => a.minute - b.minute) : inSpan[0]).filter((stop) => !stop.isStart);
  if (!visited.length) return note(curves.some((curve) => curve.isCoarse) ? "No day of this span is here." : "There is no rating yet in this span.");
  const edge = (stop, sign) => stop.rating + sign * stop.width;
  const [low, high] = extent([...visited, ...lines.flat()].flatMap((stop) => [edge(stop, -1) - 1, edge(stop, 1) + 1]));
  const cursor = shape("line", { class: "cursor", y1: TOP });
  const dot = shape("circle", { r: 4 });
  const brush = shape("rect", { class: "brush", y: TOP });
  let x, y, dragged;
  let current = visited.at(-1);

  // Where the other player stood then. Matches may share a time, so one that both played is found by counting.
  function beside(stop) {
    const shared = (curve) => lines[curve].filter(({ minute, row }) =>
      minute === stop.minute && row?.others.some(({ person }) => person?.id === curves[1 - curve].id));
    return shared(1 - stop.curve)[shared(stop.curve).indexOf(stop)] ?? lines[1 - stop.curve].findLast(({ minute }) => minute <= stop.minute);
  }
  function point(stop) {
    current = stop;
    const other = isPair && beside(stop);
    filled(cursor, { x1: x(stop.minute), x2: x(stop.minute), y2: y(low) });
    filled(dot, { class: `dot curve-${stop.curve}`, cx: x(stop.minute), cy: y(stop.rating) });
    const name = (curve) => isPair && [element("bdi", {}, curves[curve].name), " "];
    const own = [name(stop.curve), points(stop.rating), stop.deviation > 0 && ` ± ${points(stop.deviation)}`];
    const theirs = isPair && [" · ", name(1 - stop.curve), other ? points(other.rating) : "–", other?.isRough && ` on ${dayOf(other.minute)}`];
    readout.replaceChildren(element("b", {}, `${dayOf(stop.minute)}: `, own, theirs), " ",
      ...present([stop.text && [isPair && [element("bdi", {}, curves[stop.curve].name), ": "], stop.text()]]));
  }
  function draw() {
    const labels = ticks(low, high, 6, 1).map((value) => [value, value / 10 ** here.pool.decimals]);
    [x, y] = frame(svg, [first, last], [low, high], (_, width) => dateTicks(first, last, width), labels);
    lines.forEach((stops, index) => {
      // A rating holds until the next stop.
      const path = (sign) => stops.flatMap((stop, at) =>
        (at && !stops[at - 1].isRough ? [stops[at - 1], stop] : [stop]).map(({ rating }) => [x(stop.minute), y(rating + sign * stop.width)]));
      filled(svg, {}, [shape("g", { class: `curve-${index}` },
        shape("polygon", { class: "band", points: trace([...path(1), ...path(-1).reverse()]) }),
        shape("polyline", { class: "line", points: trace(path(0)) }))]);
    });
    filled(svg, {}, [brush, cursor, dot, marked.map((stop) => mark(stop.mark, x(stop.minute), y(stop.rating)))]);
    point(current);
  }
  const marked = isPair ? [] : visited.filter((stop) => stop.mark);
  const across = (event) => Math.min(Math.max(event.clientX - svg.getBoundingClientRect().left, x(first)), x(last));
  svg.onpointerdown = (event) => {
    // A finger reads along the chart, and a mouse marks a span to zoom to.
    dragged = event.pointerType === "mouse" ? across(event) : null;
    svg.setPointerCapture(event.pointerId);
    svg.onpointermove(event);
  };
  svg.onpointermove = (event) => {
    const at = across(event);
    const down = event.clientY - svg.getBoundingClientRect().top;
    // Time counts most, and height tells the matches of one day apart. Of stops in one place, a mark is preferred.
    const distance = (stop) => Math.hypot(x(stop.minute) - at, (y(stop.rating) - down) / 4) + (stop.mark ? 0 : stop.row ? 0.01 : 0.02);
    point(visited.reduce((best, stop) => (distance(stop) <= distance(best) ? stop : best)));
    if (dragged != null) filled(brush, { x: Math.min(at, dragged), width: Math.abs(at - dragged), height: y(low) - TOP });
  };
  svg.onpointerup = (event) => {
    const ends = [dragged, across(event)];
    dragged = null;
    filled(brush, { width: 0 });
    if (ends[0] == null || Math.abs(ends[0] - ends[1]) < 8) return;
    const [from, to] = extent(ends).map(scale(x(first), x(last), first, last)).map(dayOf);
    go(amended({ from, to }));
  };
  svg.onkeydown = (event) => {
    const at = visited.indexOf(current);
    const moved = (by) => visited[Math.min(Math.max(at + by, 0), visited.length - 1)];
    const page = Math.ceil(visited.length / PAGES);
    const next = {
      ArrowLeft: moved(-1),
      ArrowRight: moved(1),
      PageUp: moved(-page),
      PageDown: moved(page),
      Home: visited[0],
      End: visited.at(-1),
    }[event.key];
    if (!next || event.altKey || event.metaKey) return;
    event.preventDefault();
    point(next);
  };

  const key = (symbol, label) => element("li", {}, shape("svg", { "aria-hidden": "true" }, symbol), label);
  const legend = element("ul", { class: "legend quiet" },
    curves.length > 1 && curves.map(({ name }, index) =>
      key(shape("g", { class: `curve-${index}` }, shape("path", { class: "line", d: "M-4,6h18" })), element("bdi", {}, name))),
    visited.some((stop) => stop.deviation) && key(shape("rect", { class: "band", width: 12, height: 12 }), "How uncertain (±)"),
    [...new Set(marked.map((stop) => stop.mark))].map((kind) => key(mark(kind, 6, 6), MARKS[kind][0])));
  return [drawnToFit(svg, draw), readout, legend];
}
