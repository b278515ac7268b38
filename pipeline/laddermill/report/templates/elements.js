// Building blocks. Children are appended as nodes or as text, never parsed, which is what keeps names inert.

const byId = (id) => document.getElementById(id);
const present = (items) => items.flat(Infinity).filter((item) => item !== false && item != null && item !== "");

function filled(node, attributes, children = []) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  for (const child of present(children)) node.append(child);
  return node;
}
const element = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const shape = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const joined = (items, separator) => items.flatMap((item, index) => (index ? [separator, item] : [item]));

// Figures arrive as whole numbers of their last decimal. Fine ones have more decimals than are shown.
// A view shows the figures of one pool, on that pool's scale.
const count = (value) => value.toLocaleString("en");
const counted = (value, one, many = `${one}s`) => `${count(value)} ${value === 1 ? one : many}`;
const points = (value, { decimals } = here.pool) => (value / 10 ** decimals).toFixed(decimals).replace("-", "−");
const coarse = (fine) => Math.sign(fine) * Math.round(Math.abs(fine) / 10 ** ladder.fine);
const signed = (value) => (value > 0 ? "+" : "") + points(value);
const tinted = (value, text) => element("span", { class: value > 0 ? "up" : value < 0 ? "down" : "quiet" }, text);
const gain = (value) => tinted(value, signed(value));
const climb = (from, to) => (from && to && from !== to ? tinted(from - to, `${from > to ? "▲" : "▼"} ${count(Math.abs(from - to))}`) : "");
const record = (row) => [row.wins, row.draws, row.losses].map(count).join("–");
// Where most matches have many sides, nearly all would be losses. A shared first place is held as a draw.
const gamesTitle = () => (here.pool.by_place ? "Events" : "Games");
const outcomesTitle = () => (here.pool.by_place ? "First places" : "W–D–L");
const outcomes = (row) => (here.pool.by_place ? count(row.wins + row.draws) : record(row));
const move = (after, change) => `${points(after - change)} → ${points(after)}`;

// Times are minutes since 1970 on the ladder's own clock, so no time zone comes into it here.
const DAY = 1440;
const minuteOf = (day) => Date.parse(day) / 60000;
const dayOf = (minute) => new Date(Math.floor(minute) * 60000).toISOString().slice(0, 10);
const clockOf = (minute) => (minute % DAY ? new Date(minute * 60000).toISOString().slice(11, 16) : "");
const asDay = (text) => (/^\d{4}-\d\d-\d\d$/.test(text) && !isNaN(Date.parse(text)) ? text : undefined);

// The address of a view. It keeps the pool, unless it is given another.
function address(view, given = {}) {
  const all = { pool: ladder.pools.length > 1 && here.pool?.name, ...given };
  const query = String(new URLSearchParams(Object.entries(all).filter(([, value]) => value)));
  return `#/${view}${query && "?"}${query}`;
}
const amended = (changes) => address(here.view, { ...here.asked, ...changes });
const go = (target) => { location.hash = target; };
const link = (href, ...children) => element("a", { href }, children);
const poolNamed = (number) => ladder.pools.find((pool) => pool.number === number);
const inPool = (number) => ({ pool: ladder.pools.length > 1 && poolNamed(number).name });

function who(player, where = {}) {
  if (!player) return element("i", {}, "a hidden player");
  const name = element("bdi", {}, player.name);
  return player.id && !player.no_page ? link(address("player", { id: player.id, ...where }), name) : name;
}

const note = (...text) => present(text).length > 0 && element("p", { class: "quiet" }, joined(present(text), " "));
const heading = (...text) => element("h2", { tabindex: -1 }, text);
const card = (...children) => element("section", {}, children);
const bar = (...children) => element("div", { class: "bar" }, children);
const badge = (text) => element("span", { class: "badge" }, text);
const tierOf = ({ tier }) => tier > 0 && element("bdi", { class: "tier" }, ladder.tiers[tier - 1]);
const tierBadge = (...rows) => {
  const tiers = [...new Set(present(rows).map(({ tier }) => ladder.tiers[tier - 1]))];
  return tiers.some(Boolean) && [" ", badge(element("span", { class: "tier" }, joined(tiers.map((tier) => element("bdi", {}, tier ?? "–")), " → ")))];
};
const ratingOf = (row, rating, pool) => [points(rating, pool), row.provisional > 0 && element("span", { class: "provisional" }, "?")];
const aboutMarks = (rows) => rows.some((row) => row?.provisional) && element("p", { class: "quiet about-marks" }, "A rating with ? is provisional: it rests on ",
  here.pool.provisional_games ? `fewer than ${counted(here.pool.provisional_games, "game")} in all.` : "few games.");
const field = (label, control) => element("label", {}, element("span", {}, label), control);
const option = (value, label, chosen) => element("option", { value, selected: value === chosen }, label);
const dateInput = (name, value, min) => element("input", { id: name, name, type: "date", value, min, max: ladder.as_of, required: true });

// Dates take effect on submitting, since a year that is half typed is a date too.
const datesForm = (...fields) => element("form", {
  class: "controls",
  onsubmit(event) {
    event.preventDefault();
    go(amended(Object.fromEntries(new FormData(event.target))));
  },
}, fields, element("button", { id: "show" }, "Show"));

// A table that is too wide gives up one thing after another, and breaks names only when nothing else is left.
const SQUEEZES = ["tight", "wrapped", "brief", "bare", "broken"];
function fit(whole) {
  whole.classList.remove(...SQUEEZES);
  const box = whole.parentNode;
  const room = box.clientWidth - 2 * parseFloat(getComputedStyle(box).paddingLeft);
  for (const squeeze of SQUEEZES) if (whole.offsetWidth > room + 1) whole.classList.add(squeeze);
  // The marks may all be in rows or columns that are not shown.
  const legend = box.querySelector(".about-marks");
  if (legend) legend.hidden = ![...whole.querySelectorAll(".provisional")].some((mark) => mark.offsetParent);
}

// Each column is a class, a heading and a cell. Rows are added on request, and the focus moves to the first.
function table(label, columns, rows, first = 50, fetchMore = null) {
  columns = columns.filter(Boolean);
  const body = element("tbody");
  const more = element("button", { type: "button", class: "more" });
  function show(most) {
    const added = rows.slice(body.rows.length, most).map((row) =>
      element("tr", {}, columns.map(([kind, , cell]) => element("td", { class: kind }, cell(row)))));
    filled(body, {}, added);
    more.hidden = body.rows.length >= rows.length && !fetchMore?.remains();
    more.textContent = fetchMore?.remains() ? "Show more" : `Show more (${count(rows.length - body.rows.length)} left)`;
    return added[0];
  }
  async function showUpTo(most) {
    while (rows.length < most && fetchMore?.remains()) {
      const next = await fetchMore.next();
      rows = rows.concat(next);
    }
    const row = show(most);
    if (row && whole.isConnected) fit(whole);
    return row;
  }
  const trouble = element("div");
  more.onclick = () => reported(async () => {
    trouble.replaceChildren();
    const row = await showUpTo(body.rows.length + Math.min(Math.max(50, 2 * body.rows.length), 2000));
    if (row) filled(row, { tabindex: -1 }).focus();
  }, trouble);
  show(first);
  const headings = columns.map(([kind, title, , sorted]) => element("th", { class: kind, scope: "col", "aria-sort": sorted }, title));
  const whole = element("table", { "aria-label": label }, element("thead", {}, element("tr", {}, headings)), body);
  return [Object.assign(whole, { showUpTo }), more, trouble];
}
