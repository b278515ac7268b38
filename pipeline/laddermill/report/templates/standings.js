// The standings of a day or a season, and the seasons' winners.

const PAGE = 100;
const isClosed = (day) => ladder.closed != null && day <= ladder.closed;
const seasonBadge = ({ end }) => (isClosed(end) ? badge("Closed") : end > ladder.as_of && badge("In progress"));
const daysLeftOut = () => ladder.left_out.days > 0 && `${FOR_SIZE} leaves out ${counted(ladder.left_out.days, "snapshot")}.`;
const poolsLeftOut = () => ladder.left_out.pools > 0 && `${FOR_SIZE} leaves out the ${counted(ladder.left_out.pools, "smallest pool")}.`;
const seasonTitle = ({ label }) => (/\p{L}{2}/u.test(label) ? label : `Season ${label}`);
const ofPool = () => ladder.pools.length > 1 && [" in ", element("bdi", {}, here.pool.name)];

// Where another day than the one asked for is shown. `key` is what the address calls it.
function snapped(asked, key, shown = {}) {
  if (asked && !asDay(asked)) return `“${asked}” is no day${key === "day" ? "" : " or season"} that is here.`;
  if (!asked || hasDay(asked)) return false;
  if (isQuiet(asked)) return `The figures for ${asked} are those of ${tableOf(asked)}. No match was played in between, and any change while idle is left out.`;
  const [nearest, other] = daysAround(asked);
  return element("strong", {}, `There are no standings for ${asked} here. The nearest day is ${nearest}, which is shown.`,
    other && [` On the other side there is `, link(amended({ ...shown, [key]: other, season: false, page: false }), other), "."]);
}

// Which days can be had, unless all can.
function aboutDays() {
  const gap = ladder.days.findLastIndex((day, index) => index > 0 && ladder.days[index - 1] !== dayAfter(day, -1));
  if (gap < 0 || ladder.has_days_played) return false;
  const others = gap - 1;
  return gap < ladder.days.length - 1
    ? `${FOR_SIZE} has every day from ${ladder.days[gap]} on, and ${others ? "only some days" : "none"} before that.`
    : `${FOR_SIZE} has only ${counted(others + 1, "day")}.`;
}

// Date fields, each a label, a name and a day. While one holds a day that is not here, the nearest is named.
function daysForm(...fields) {
  const hint = element("p", { id: "nearest", class: "quiet", role: "status" });
  const form = element("form", {
    class: "controls",
    oninput() {
      const missing = [...new FormData(form).values()].filter((day) => asDay(day) && day >= "1000" && nearestDay(day) !== day);
      hint.textContent = missing.map((day) => `${day} is not here. The nearest day is ${nearestDay(day)}.`).join(" ");
    },
    onsubmit(event) {
      event.preventDefault();
      go(amended({ ...Object.fromEntries(new FormData(form)), season: false, page: false }));
    },
  }, fields.map(([label, name, day]) => field(label, dateInput(name, day))), element("button", { id: "show" }, "Show"));
  return [form, hint];
}

const aboutMerit = (rows) => rows.some((row) => row?.merit) &&
  `Ranks go by the conservative rating, which is the rating less ${here.pool.caution ? `${here.pool.caution} times` : "a multiple of"} its uncertainty (±).`;

// What each sortable column goes by, from the top.
const ORDERS = {
  name: (a, b) => a.name.localeCompare(b.name),
  games: (a, b) => b.games - a.games,
  change: (a, b) => (b.is_new ? 0 : b.rating - b.rating_before) - (a.is_new ? 0 : a.rating - a.rating_before),
};

function standingsChoice(season, day) {
  const chosen = season ? `season=${season.name}` : `day=${day}`;
  const onchange = ({ target }) => {
    const [key, ...value] = target.value.split("=");
    go(address("standings", { [key]: value.join("=") }));
  };
  return ladder.seasons.length > 0 && field("Standings of", element("select", { id: "when", onchange },
    option(`day=${ladder.as_of}`, "The latest day", chosen),
    !season && day !== ladder.as_of && option(chosen, day, chosen),
    ladder.seasons.toReversed().map((each) => option(`season=${each.name}`, seasonTitle(each), chosen))));
}

// Which of `total` rows the address asks for, and the links to the pages beside theirs.
function paged(asked, total) {
  const page = Math.min(Math.max(parseInt(asked.page) || 1, 1), Math.ceil(total / PAGE) || 1);
  const [start, stop] = [(page - 1) * PAGE, Math.min(page * PAGE, total)];
  const turn = (to, text) => element("a", { class: "button", href: amended({ page: to }) }, text);
  const pager = (label) => total > PAGE && element("nav", { class: "bar pager", "aria-label": label },
    element("span", { class: "controls" }, page > 2 && turn(1, "First"), page > 1 && turn(page - 1, "Previous")),
    note(`${count(start + 1)} to ${count(stop)}`), stop < total ? turn(page + 1, "Next") : element("span"));
  return { start, stop, pager };
}

const lastDayOf = ({ end }) => (end < ladder.as_of ? end : ladder.as_of);

// The season or the day that an address asks for, and the name of its table.
function timeOf(asked) {
  const season = ladder.seasons.find(({ name }) => name === asked.season);
  const day = season ? lastDayOf(season) : nearestDay(asDay(asked.day) ?? ladder.as_of);
  return { season, day, name: season ? `season-${ladder.seasons.indexOf(season)}` : tableOf(day) };
}

// The reader's choice of a past day or a season, which the tabs and the search hand on. An event's day is none.
function chosenTime() {
  const { view, asked = {} } = here;
  const day = view === "movers" ? asDay(asked.to) ?? asked.day : view !== "event" && asked.day;
  return asked.season ? { season: asked.season } : { day: day !== ladder.as_of && day };
}

async function standingsView(asked) {
  const { season, day, name } = timeOf(asked);
  const pool = await part(`pool-${here.pool.number}`);
  const [, , held, ranked, wholeTo, hidden] = pool.extents[name] ?? [0, 0, 0, 0, 0, 0];
  const shown = Math.min(held, ladder.top ?? Infinity);
  const { start, stop, pager } = paged(asked, shown);
  const moves = name === ladder.as_of && ladder.previous != null;
  const order = Object.hasOwn(ORDERS, asked.sort) && (moves || asked.sort !== "change") && ORDERS[asked.sort];
  const rows = order ? (await standingsOf(name, 0, shown)).sort(order).slice(start, stop) : await standingsOf(name, start, stop);

  const sortable = (kind, title, cell, key) => [kind,
    element("a", { id: `sort-${key}`, href: amended({ sort: key !== "rank" && key, page: false }) }, title), cell,
    (order ? asked.sort : "rank") === key && (["rank", "name"].includes(key) ? "ascending" : "descending")];
  const columns = [
    sortable("rank", "Rank", (row) => count(row.rank), "rank"),
    moves && ["move small", "Move", (row) => (row.rank_before ? climb(row.rank_before, row.rank) : "new")],
    sortable("name", "Player", (row) => [who(row), tierBadge(row)], "name"),
    aboutMerit(rows) && ["rating merit", "Conservative", (row) => points(coarse(row.merit || row.rating))],
    [aboutMerit(rows) ? "rating soft" : "rating", "Rating", (row) => ratingOf(row, coarse(row.rating))],
    rows.some((row) => row.deviation) && ["deviation wide soft", "±", (row) => points(row.deviation)],
    moves && sortable("change wide", "Change", (row) => !row.is_new && gain(coarse(row.rating - row.rating_before)), "change"),
    moves && ["trend wide", "Trend", (row) => sparkline(row.trend)],
    sortable("games wide", gamesTitle(), (row) => count(row.games), "games"),
    [`${here.pool.by_place ? "firsts" : "record"} wide soft`, outcomesTitle(), outcomes],
  ];
  const title = season ? seasonTitle(season) : day === ladder.as_of ? "Standings" : `Standings on ${day}`;
  const [form, hint] = daysForm(["Day", "day", day]);
  const main = card(
    bar(heading(title, ofPool(), " ", season ? seasonBadge(season) : isClosed(day) && badge("Closed")),
      element("div", { class: "controls" }, standingsChoice(season, day), form)),
    hint,
    note(
      asked.season && !season && "That season is not here.",
      !season && snapped(asked.day, "day"),
      shown === ranked ? `${count(ranked)} ranked.`
        : shown === ladder.top ? `This page has the top ${count(shown)} of ${count(ranked)} ranked players.`
          : `This page has room for ${count(shown)} of ${count(ranked)} ranked players${wholeTo ? `, and is whole down to rank ${count(wholeTo)}` : ""}.`,
      hidden > 0 && `It leaves out ${counted(hidden, "hidden player")} who had a rank then.`,
      aboutMerit(rows),
      season ? `${gamesTitle()} are those of the season.` : moves && `Movement is since ${ladder.previous}.`,
      aboutDays(), daysLeftOut(), poolsLeftOut()),
    pager("Pages"),
    rows.length ? table("Standings", columns, rows, PAGE) : element("p", {}, "No player is ranked."),
    aboutMarks(rows),
    pager("Pages, below the table"));
  const recent = ladder.seasons.toReversed().slice(0, 5);
  const aside = element("div", { class: "stack" },
    ladder.seasons.length > 0 && card(bar(element("h2", {}, "Seasons"), ladder.seasons.length > 5 && link(address("seasons"), "All seasons")),
      table("Seasons", [["left", "Season", seasonLink], ["left wraps", "First", (each) => placed(pool, each, 0)]], recent),
      aboutMarks(recent.flatMap((each) => podiumOf(pool, each)[0]?.rows ?? []))),
    pool.histogram && card(element("h2", {}, "Ratings today"),
      note(`The median of the ranked is ${pool.histogram.median.toFixed(here.pool.decimals)}.`), histogram(pool.histogram)));
  return [title, element("div", { class: "columns" }, main, aside)];
}

const seasonLink = (season) => [link(address("standings", { season: season.name }), season.label), " ", seasonBadge(season)];
const podiumOf = (pool, season) => (Object.hasOwn(pool.podiums, season.name) ? pool.podiums[season.name] : []);

// All who share a place. The one after a shared place is nobody's.
function placed(pool, season, place) {
  const { count: sharing, rows } = podiumOf(pool, season)[place] ?? { count: 0, rows: [] };
  return [rows.map((row) => element("div", {}, who(row), row && [" ", element("span", { class: "quiet" }, ratingOf(row, coarse(row.rating)))])),
    sharing > rows.length && element("div", { class: "quiet" }, `and ${count(sharing - rows.length)} more`)];
}

async function seasonsView() {
  const pool = await part(`pool-${here.pool.number}`);
  const places = ["First", "Second", "Third"].map((title, place) => [place ? "left wide" : "left wraps", title, (season) => placed(pool, season, place)]);
  const rows = ladder.seasons.flatMap((season) => podiumOf(pool, season).flatMap((place) => place.rows));
  return ["Seasons", card(heading("Seasons", ofPool()),
    note(aboutMerit(rows), ladder.left_out.seasons > 0 && `${FOR_SIZE} leaves out the first ${counted(ladder.left_out.seasons, "season")}.`),
    table("Seasons", [["left", "Season", seasonLink], ...places], ladder.seasons.toReversed()),
    aboutMarks(rows))];
}
