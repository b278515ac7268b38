const PAGE = innerWidth < 600 ? 25 : 50;
const view = { pool: figures.pools[0], sort: "rank", ascending: true, rows: PAGE, player: null };

const now = (values) => values[lastDay];
const since = (values) => difference(values[lastDay - 1], now(values));
const tinted = (value, text) => (value ? element("span", { class: value > 0 ? "up" : "down" }, text) : "");
const climb = (places) => tinted(places, `${places > 0 ? "▲" : "▼"} ${count(Math.abs(places))}`);
const gain = (change) => (change == null ? "" : tinted(change, signed(change)));
const record = (player) => [player.wins, player.draws, player.losses].map(count).join("–");
const nameButton = (player) => element("button", { type: "button", "aria-haspopup": "dialog" }, player.name);
const searchable = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

// For each column: its heading, the value that it sorts by, and its cell.
const COLUMNS = {
  rank: ["Rank", (p) => now(p.ranks), (p) => count(now(p.ranks))],
  move: ["Move", (p) => -since(p.ranks), (p) => (since(p.ranks) == null ? "new" : climb(-since(p.ranks)))],
  name: ["Player", (p) => p.name, nameButton],
  rating: ["Rating", (p) => now(p.ratings), (p) => points(now(p.ratings))],
  deviation: ["Dev.", (p) => now(p.deviations), (p) => points(now(p.deviations))],
  change: ["Change", (p) => since(p.ratings), (p) => gain(since(p.ratings))],
  trend: ["Trend", null, sparkline],
  games: ["Games", (p) => p.games, (p) => count(p.games)],
  record: ["W–D–L", (p) => (p.wins + p.draws / 2) / (p.games || 1), record],
};
if (view.pool && now(view.pool.players[0].deviations) == null) delete COLUMNS.deviation;
if (!lastDay) for (const key of ["move", "change", "trend"]) delete COLUMNS[key];

function playerRow(player, cells) {
  const row = element("tr", {}, ...cells.map(([key, content]) => element("td", { class: key }, content)));
  row.onclick = () => openPlayer(player);
  return row;
}

function drawBoard() {
  const { players, ranked } = view.pool;
  const wanted = searchable(byId("search").value.trim());
  const value = COLUMNS[view.sort][1];
  const order = (a, b) => (view.sort === "name" ? a.localeCompare(b) : a - b) * (view.ascending ? 1 : -1);
  const found = players.filter((player) => searchable(player.name).includes(wanted)).sort((a, b) => order(value(a), value(b)));
  byId("board").tBodies[0].replaceChildren(...found.slice(0, view.rows).map((player) =>
    playerRow(player, Object.entries(COLUMNS).map(([key, [, , cell]]) => [key, cell(player)]))));
  for (const heading of byId("board").tHead.rows[0].cells) {
    heading.ariaSort = heading.className === view.sort ? (view.ascending ? "ascending" : "descending") : null;
  }
  byId("more").hidden = found.length <= view.rows;
  byId("scope").textContent = [
    wanted && `${count(found.length)} found.`,
    players.length < ranked ? `This page has the top ${count(players.length)} of ${count(ranked)} ranked players.` : `${count(ranked)} ranked.`,
    figures.pools.length < figures.poolCount && `It has the ${figures.pools.length} largest of ${count(figures.poolCount)} pools.`,
    lastDay && `Movement is since ${figures.days[lastDay - 1]}.`,
  ].filter(Boolean).join(" ");
}

function drawComparison() {
  const [from, to] = [+byId("from").value, +byId("to").value];
  const change = (player) => difference(player.ratings[from], player.ratings[to]);
  const moved = view.pool.players.filter(change).sort((a, b) => change(b) - change(a));
  const groups = {
    Risers: moved.filter((player) => change(player) > 0),
    Fallers: moved.filter((player) => change(player) < 0).reverse(),
    Newcomers: view.pool.players.filter((player) => player.ratings[from] == null && player.ratings[to] != null),
  };
  const row = (player) => playerRow(player, [
    ["name", nameButton(player)],
    ["move", climb(difference(player.ranks[to], player.ranks[from]))],
    ["record", [player.ratings[from], player.ratings[to]].filter((value) => value != null).map(points).join(" → ")],
    ["change", gain(change(player))],
  ]);
  const parts = Object.entries(groups).filter(([, players]) => players.length).flatMap(([title, players]) => [
    element("h3", {}, players.length > 5 ? `${title}: 5 of ${count(players.length)}` : title),
    element("table", { "aria-label": title }, element("tbody", {}, ...players.slice(0, 5).map(row))),
  ]);
  byId("comparison").replaceChildren(...(parts.length ? parts : [element("p", { class: "quiet" }, "Nobody moved between these days.")]));
}

function openPlayer(player) {
  view.player = player;
  byId("player-name").textContent = player.name;
  const facts = {
    Rank: count(now(player.ranks)),
    Rating: points(now(player.ratings)),
    Peak: points(player.peak),
    Games: count(player.games),
    "W–D–L": record(player),
    Disconnects: player.disconnects,
    "Last played": player.lastPlayed,
  };
  byId("facts").replaceChildren(...Object.entries(facts).filter(([, value]) => value).map(([name, value]) =>
    element("div", {}, element("dt", {}, name), element("dd", {}, value))));
  byId("player").showModal();
  drawCharts();
}

function drawCharts() {
  drawHistogram(byId("spread"), view.pool.histogram);
  if (byId("player").open) drawHistory(view.player, +byId("span").value);
}

function drawPool() {
  const { ranked, histogram } = view.pool;
  byId("spread-note").textContent = `All ${count(ranked)} ranked players. The median is ${points(histogram.median)}.`;
  drawBoard();
  drawComparison();
  drawCharts();
}

function heading(key, [title, value]) {
  const button = element("button", { type: "button" }, title);
  button.onclick = () => {
    view.ascending = view.sort === key ? !view.ascending : ["rank", "name"].includes(key);
    view.sort = key;
    drawBoard();
  };
  return element("th", { class: key, scope: "col" }, value ? button : title);
}

function choice(id, labels, selected, onChange) {
  byId(id).append(...labels.map((label, index) => new Option(label, index, false, index === selected)));
  byId(id).onchange = onChange;
}

byId("theme").onclick = () => {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
};
byId("pool-choice").hidden = figures.pools.length < 2;

if (view.pool) {
  byId("board").tHead.rows[0].append(...Object.entries(COLUMNS).map((column) => heading(...column)));
  choice("pool", figures.pools.map((pool) => pool.name), 0, () => {
    Object.assign(view, { pool: figures.pools[byId("pool").value], rows: PAGE });
    drawPool();
  });
  choice("from", figures.days, Math.max(0, lastDay - 12), drawComparison);
  choice("to", figures.days, lastDay, drawComparison);
  byId("search").oninput = drawBoard;
  byId("more").onclick = () => {
    view.rows *= 3;
    drawBoard();
  };
  // A century of matches is a blur, so a long ladder opens on its last ten years.
  if (dayNumber(figures.days[lastDay]) - dayNumber(figures.days[0]) > 20 * 365) byId("span").value = "3653";
  byId("span").onchange = drawCharts;
  byId("player").onclick = (event) => {
    const { left, right, top, bottom } = byId("player").getBoundingClientRect();
    const isOutside = event.clientX < left || event.clientX > right || event.clientY < top || event.clientY > bottom;
    if (event.target === byId("player") && isOutside) byId("player").close();
  };
  addEventListener("resize", drawCharts);
  drawPool();
}
