const scale = (low, high, from, to) => (value) =>
  high === low ? (from + to) / 2 : from + ((value - low) / (high - low)) * (to - from);
const trace = (pairs) => pairs.map(([x, y]) => `${x.toFixed(1)},${y.toFixed(1)}`).join(" ");
const extent = (values) => values.reduce(([low, high], v) => [Math.min(low, v), Math.max(high, v)], [Infinity, -Infinity]);

function ticks(low, high, most, smallest = 0) {
  const rough = Math.max((high - low) / most, smallest) || 1;
  const magnitude = 10 ** Math.floor(Math.log10(rough));
  const step = magnitude * [1, 2, 5, 10].find((factor) => factor * magnitude >= rough);
  const found = [];
  for (let n = Math.ceil(low / step); n * step <= high; n++) found.push(+(n * step).toPrecision(12));
  return found;
}

// Days that start a year or a month, with their labels.
function dateTicks(first, last, most) {
  const [from, to] = [first, last].map((day) => new Date(day * DAY)).map((d) => d.getUTCFullYear() * 12 + d.getUTCMonth());
  if (to - from < 2) return [first, last].map((day) => [day, dayText(day)]);
  const step = [1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 1200].find((months) => (to - from) / months <= most) ?? 12000;
  const found = [];
  for (let month = Math.ceil((from + 1) / step) * step; month <= to; month += step) {
    const day = Date.UTC(Math.floor(month / 12), month % 12) / DAY;
    found.push([day, dayText(day).slice(0, step < 12 ? 7 : 4)]);
  }
  return found;
}

// Clears a chart, sizes it to its box, and draws its axes. Returns the two scales.
function frame(svg, height, [left, right], [low, high], xTicks, yTicks) {
  const width = svg.getBoundingClientRect().width;
  const x = scale(left, right, 40, width - 14);
  const y = scale(low, high, height - 22, 8);
  svg.setAttribute("height", height);
  svg.replaceChildren(
    ...yTicks.flatMap((value) => [
      shape("line", { class: "grid", x1: 40, x2: width - 14, y1: y(value), y2: y(value) }),
      shape("text", { x: 34, y: y(value) + 4, "text-anchor": "end" }, value),
    ]),
    ...xTicks(Math.floor(width / 80)).map(([value, label]) =>
      shape("text", { x: x(value), y: height - 5, "text-anchor": "middle" }, label)),
  );
  return [x, y];
}

function sparkline(player) {
  const values = player.ratings.slice(-24).filter((value) => value != null);
  const x = scale(0, values.length - 1, 2, 82);
  const y = scale(...extent(values), 20, 2);
  return shape("svg", { viewBox: "0 0 84 22", "aria-hidden": true },
    shape("polyline", { class: "line", points: trace(values.map((value, index) => [x(index), y(value)])) }),
    shape("circle", { class: "dot", cx: x(values.length - 1), cy: y(values.at(-1)), r: 2.2 }));
}

function drawHistogram(svg, { start, step, counts }) {
  const end = start + step * counts.length;
  const tallest = Math.max(...counts);
  const labels = (most) => ticks(start, end, most + 1).map((value) => [value, value]);
  const [x, y] = frame(svg, 170, [start, end], [0, tallest], labels, ticks(0, tallest, 4, 1));
  counts.forEach((players, index) => {
    const from = start + step * index;
    const box = { x: x(from) + 1, width: Math.max(1, x(from + step) - x(from) - 2), y: y(players), height: y(0) - y(players) };
    const title = shape("title", {}, `${points(from)} to ${points(from + step)}: ${count(players)}`);
    svg.append(shape("rect", { class: "column", rx: 2, ...box }, title));
  });
}

// Each kind of mark has a shape of its own, so that none depends on colour.
const MARKS = {
  decay: ["Decay", "M-4,-3h8l-4,7z"],
  penalty: ["Disconnect penalty", "M0,-5l5,5l-5,5l-5,-5z"],
  set: ["Set by hand", "M-4,-4h8v8h-8z"],
};
const MARK_OF_EVENT = { 2: "penalty", 3: "set" };
const mark = (kind, x, y) => shape("path", { class: kind, d: MARKS[kind][1], transform: `translate(${x},${y})` });

// A player's snapshots and matches as one series in order of time.
function series(player) {
  const { days, ratings, deviations, marks } = player.events;
  const played = days.map((day, index) => ({ day, rating: ratings[index], deviation: deviations[index] }));
  for (const [index, event, change] of marks) Object.assign(played[index], { kind: MARK_OF_EVENT[event], change });
  const seen = figures.days.map((day, index) => ({
    day: dayNumber(day) + 0.999,
    rating: player.ratings[index],
    deviation: player.deviations[index],
    kind: player.decays[index] < 0 ? "decay" : undefined,
    change: player.decays[index],
  }));
  return [...played, ...seen.filter((point) => point.rating != null)].sort((a, b) => a.day - b.day);
}

const bandEdge = (point, sign) => point.rating + sign * point.deviation * figures.pointsPerDeviation;

function drawHistory(player, span) {
  const svg = byId("chart");
  const whole = series(player);
  const shown = whole.filter((point) => point.day >= whole.at(-1).day - span);
  const [low, high] = extent(shown.flatMap((point) => [bandEdge(point, -1), bandEdge(point, 1)]));
  const [first, last] = [shown[0].day, shown.at(-1).day];
  const height = innerWidth < 600 ? 230 : 300;
  const [x, y] = frame(svg, height, [first, last], [low, high], (most) => dateTicks(first, last, most), ticks(low, high, 6));
  const edge = (sign) => shown.map((point) => [x(point.day), y(bandEdge(point, sign))]);
  const marked = shown.filter((point) => point.kind);
  const cursor = shape("line", { class: "cursor", y1: 8, y2: height - 22 });
  const dot = shape("circle", { class: "dot", r: 3.5 });
  svg.append(
    shape("polygon", { class: "band", points: trace([...edge(1), ...edge(-1).reverse()]) }),
    shape("polyline", { class: "line", points: trace(edge(0)) }),
    cursor, dot, ...marked.map((point) => mark(point.kind, x(point.day), y(point.rating))));

  const key = (symbol, label) => element("li", {}, shape("svg", { "aria-hidden": true }, symbol), label);
  byId("legend").replaceChildren(
    ...(shown[0].deviation == null ? [] : [key(shape("rect", { class: "band", width: 12, height: 12 }), "Within one deviation")]),
    ...[...new Set(marked.map((point) => point.kind))].map((kind) => key(mark(kind, 6, 6), MARKS[kind][0])));

  let current;
  function point(index) {
    current = Math.max(0, Math.min(shown.length - 1, index));
    const { day, rating, deviation, kind, change } = shown[current];
    filled(cursor, { x1: x(day), x2: x(day) }, []);
    filled(dot, { cx: x(day), cy: y(rating) }, []);
    byId("readout").textContent = `${dayText(day)}: ${points(rating)}` +
      (deviation == null ? "" : `, deviation ${points(deviation)}`) + (kind ? ` · ${MARKS[kind][0]} ${signed(change)}` : "");
  }
  point(Infinity);
  svg.onpointermove = (event) => {
    const distance = (index) => Math.abs(x(shown[index].day) - (event.clientX - svg.getBoundingClientRect().left));
    point(shown.reduce((best, _, index) => (distance(index) < distance(best) ? index : best), 0));
  };
  svg.onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
    if (step) point(current + step);
  };
}
