// The standings of a day or a season, and the seasons' winners.

const PAGE = 100;
const isClosed = (day) => ladder.closed != null && day <= ladder.closed;
const seasonBadge = ({ end }) => (isClosed(end) ? badge("Closed") : end > ladder.as_of && badge("In progress"));
const daysLeftOut = () => ladder.left_out.days > 0 && `${FOR_SIZE} leaves out ${counted(ladder.left_out.days, "snapshot")}.`;
const poolsLeftOut = () => ladder.left_out.pools > 0 && `${FOR_SIZE} leaves out the ${counted(ladder.left_out.pools, "smallest pool")}.`;
const snapped = (asked, day) => asked && asked !== day && `There are no standings for ${asked} here, so these are of ${day}.`;

// What each sortable column goes by, from the top.
const ORDERS = {
  name: (a, b) => a.name.localeCompare(b.name),
  games: (a, b) => b.games - a.games,
  change: (a, b) => (b.is_new ? 0 : b.rating - b.rating_before) - (a.is_new ? 0 : a.rating - a.rating_before),
};

function standingsChoice(season, day) {
  const chosen = season ? `season=${season.name}` : `day=${day}`;
  const days = [...new Set([...(isDaily() ? ladder.snapshots : ladder.days), day])].sort().reverse().filter((each) => each !== ladder.as_of);
  const onchange = ({ target }) => {
    const [key, ...value] = target.value.split("=");
    go(address("standings", { [key]: value.join("=") }));
  };
  return field("Standings of", element("select", { id: "when", onchange },
    option(`day=${ladder.as_of}`, `Latest, ${ladder.as_of}`, chosen),
    ladder.seasons.length > 0 && element("optgroup", { label: "Seasons" },
      ladder.seasons.toReversed().map(({ name, label }) => option(`season=${name}`, `Season ${label}`, chosen))),
    days.length > 0 && element("optgroup", { label: "Snapshots" }, days.map((each) => option(`day=${each}`, each, chosen)))));
}

async function standingsView(asked) {
  const season = ladder.seasons.find(({ name }) => name === asked.season);
  const day = dayAtMost(asDay(asked.day) ?? ladder.as_of);
  const name = season ? `season-${ladder.seasons.indexOf(season)}` : day;
  const pool = await part(`pool-${here.pool.number}`);
  const [, , held, ranked] = pool.extents[name] ?? [0, 0, 0, 0];
  const shown = Math.min(held, ladder.top ?? Infinity);
  const page = Math.min(Math.max(parseInt(asked.page) || 1, 1), Math.ceil(shown / PAGE) || 1);
  const [start, stop] = [(page - 1) * PAGE, Math.min(page * PAGE, shown)];
  const order = Object.hasOwn(ORDERS, asked.sort) && ORDERS[asked.sort];
  const rows = order ? (await standingsOf(name, 0, shown)).sort(order).slice(start, stop) : await standingsOf(name, start, stop);

  const moves = name === ladder.as_of && ladder.previous != null;
  const sortable = (kind, title, cell, key) => [kind,
    element("a", { id: `sort-${key}`, href: amended({ sort: key !== "rank" && key, page: false }) }, title), cell,
    (order ? asked.sort : "rank") === key && (["rank", "name"].includes(key) ? "ascending" : "descending")];
  const columns = [
    sortable("rank", "Rank", (row) => count(row.rank), "rank"),
    moves && ["move small", "Move", (row) => (row.rank_before ? climb(row.rank_before, row.rank) : "new")],
    sortable("name", "Player", (row) => [who(row), row.tier > 0 && [" ", badge(tierOf(row))]], "name"),
    ["rating", "Rating", (row) => ratingOf(row, coarse(row.rating))],
    rows.some((row) => row.deviation) && ["deviation wide soft", "±", (row) => points(row.deviation)],
    moves && sortable("change wide", "Change", (row) => !row.is_new && gain(coarse(row.rating - row.rating_before)), "change"),
    moves && ["trend wide", "Trend", (row) => sparkline(row.trend)],
    sortable("games wide", "Games", (row) => count(row.games), "games"),
    ["record wide soft", "W–D–L", record],
  ];
  const turn = (by, text) => element("a", { id: `turn-${text}`, class: "button", href: amended({ page: page + by }) }, text);
  const title = season ? `Season ${season.label}` : day === ladder.as_of ? "Standings" : `Standings on ${day}`;
  const main = card(
    bar(heading(title, " ", season ? seasonBadge(season) : isClosed(day) && badge("Closed")), standingsChoice(season, day)),
    note(
      asked.season && !season && "That season is not here.",
      !season && snapped(asDay(asked.day), day),
      shown < ranked ? `This page has ${held < ranked && !ladder.top ? "room for" : "the top"} ${count(shown)} of ${count(ranked)} ranked players.` : `${count(ranked)} ranked.`,
      season ? "Games are those of the season." : moves && `Movement is since ${ladder.previous}.`,
      daysLeftOut(), poolsLeftOut()),
    rows.length ? table("Standings", columns, rows, PAGE) : element("p", {}, "No player is ranked."),
    aboutMarks(rows),
    shown > PAGE && element("nav", { class: "bar pager", "aria-label": "Pages" }, page > 1 ? turn(-1, "Previous") : element("span"),
      note(`${count(start + 1)} to ${count(stop)}`), stop < shown ? turn(1, "Next") : element("span")));
  const recent = ladder.seasons.toReversed().slice(0, 5);
  const aside = element("div", { class: "stack" },
    ladder.seasons.length > 0 && card(bar(element("h2", {}, "Seasons"), ladder.seasons.length > 5 && link(address("seasons"), "All seasons")),
      table("Seasons", [["left", "Season", seasonLink], ["name", "First", (each) => placed(pool, each, 0)]], recent),
      aboutMarks(recent.map((each) => podiumOf(pool, each)[0]))),
    pool.histogram && card(element("h2", {}, "Ratings today"),
      note(`The median of the ranked is ${pool.histogram.median.toFixed(here.pool.decimals)}.`), histogram(pool.histogram)));
  return [title, element("div", { class: "columns" }, main, aside)];
}

const seasonLink = (season) => [link(address("standings", { season: season.name }), season.label), " ", seasonBadge(season)];
const podiumOf = (pool, season) => (Object.hasOwn(pool.podiums, season.name) ? pool.podiums[season.name] : []);

function placed(pool, season, place) {
  const row = podiumOf(pool, season)[place];
  return row && [row.rank !== place + 1 && `(${row.rank}) `, who(row), " ", element("span", { class: "quiet" }, ratingOf(row, coarse(row.rating)))];
}

async function seasonsView() {
  const pool = await part(`pool-${here.pool.number}`);
  const places = ["First", "Second", "Third"].map((title, place) => [place ? "left wide" : "left wraps", title, (season) => placed(pool, season, place)]);
  return ["Seasons", card(heading("Seasons"),
    note(ladder.left_out.seasons > 0 && `${FOR_SIZE} leaves out the first ${counted(ladder.left_out.seasons, "season")}.`),
    table("Seasons", [["left", "Season", seasonLink], ...places], ladder.seasons.toReversed()),
    aboutMarks(ladder.seasons.flatMap((season) => podiumOf(pool, season))))];
}
