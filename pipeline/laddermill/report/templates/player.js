// A player's page, and two players side by side.

// A chart shows every match if that takes no more parts than this.
const MOST_PARTS = 3;
const standing = ({ rank }) => (rank > 0 ? `Rank ${count(rank)}` : `Unranked: ${ladder.reasons[-1 - rank]}`);
const withDeviation = (page) => [ratingOf(page, page.rating), page.deviation > 0 && ` ± ${points(page.deviation)}`];
const notFound = () => ["No such player", card(heading("No such player"),
  note("Nobody has this address.", !folder && "A single file may have no room for everyone.", "Try the search above."))];

// Unless the address says otherwise: up to today, or for someone long gone up to their last match.
function spanOf(pages, asked) {
  const [first, last] = extent(pages.flatMap((page) => [page.first_minute, page.last_minute]));
  const end = minuteOf(ladder.as_of) - last > 366 * DAY ? dayOf(last) : ladder.as_of;
  const [from, to] = [asDay(asked.from) ?? dayOf(first), asDay(asked.to) ?? end].sort();
  return { from, to, end, minutes: [minuteOf(from), minuteOf(to) + DAY - 0.5] };
}

function spanControls({ from, to, end }) {
  const back = (days) => ({ from: dayOf(minuteOf(end) - days * DAY), to: false });
  const presets = { "3 months": back(92), Year: back(366), All: { from: false, to: false } };
  return bar(
    element("div", { class: "controls" }, Object.entries(presets).map(([label, span], index) =>
      element("a", { id: `span-${index}`, class: "button", href: amended(span), "aria-current": amended(span) === amended({}) && "true" }, label))),
    datesForm(field("From", dateInput("from", from)), field("To", dateInput("to", to))));
}

// The player's standings on each day that has some, and their matches if those are few enough to load.
async function curveOf(page, [from, to]) {
  const numbers = partsBetween(page, from, to);
  const isDetailed = numbers.length <= MOST_PARTS;
  const matches = isDetailed ? await matchesIn(page, numbers) : [];
  const since = !isDetailed || !numbers.length ? Infinity : numbers[0] || page.left_out ? matches[0].minute : -Infinity;
  const days = rowsOf(page.curve, page.curve.rating.length).map((row, index, rows) => {
    const minute = minuteOf(ladder.days[page.first_day + index]) + DAY - 1;
    const change = (kind) => row[kind] - (rows[index - 1]?.[kind] ?? 0);
    const marks = ["decay", "carry"].filter(change);
    const lately = isDaily() || !index ? "" : ` since ${ladder.days[page.first_day + index - 1]}`;
    const text = marks.length ? () => marks.map((kind) => `${MARKS[kind][0]}${lately}: ${signed(change(kind))}. `) : null;
    return { minute, rating: row.rating, deviation: row.deviation, marks, text, holds: minute >= since };
  });
  const played = matches.filter((row) => row.kind !== VOID).map((row) => ({
    minute: row.minute, rating: row.rating, deviation: row.deviation, holds: true,
    marks: present([row.kind === PENALTY && "penalty", row.kind === SET && "set"]),
    text: () => [row.kind !== SET && [outcome(row), " against ", opponents(row), ", "], gain(row.change), ". ", causes(row)],
  }));
  const isCoarse = since > Math.max(from, page.first_minute);
  return { name: page.name, isCoarse, stops: [...played, ...days].sort((a, b) => a.minute - b.minute) };
}

async function chartCard(pages, span) {
  const curves = await Promise.all(pages.map((page) => curveOf(page, span.minutes)));
  const isCut = pages.some((page) => page.left_out && span.minutes[0] < page.part_starts[0]);
  return card(spanControls(span), ratingChart(curves, span.minutes),
    note(isCut ? `${FOR_SIZE} has only the later matches, so before those the chart shows snapshots.`
      : curves.some((curve) => curve.isCoarse) && "This shows snapshots. Zoom in to see each match."));
}

async function playerView(asked) {
  const mine = here;
  const pages = await pagesOf(asked.id);
  const page = pages.find(({ pool }) => pool === here.pool.number) ?? pages[0];
  if (!page) return notFound();
  mine.pool = poolNamed(page.pool); // By now `here` may be a later view's.
  const span = spanOf([page], asked);
  const numbers = partsBetween(page, ...span.minutes);
  const earlier = {
    remains: () => numbers.length > 0,
    next: async () => (await matchesIn(page, numbers.splice(-1))).filter(({ minute }) => minute >= span.minutes[0] && minute <= span.minutes[1]).reverse(),
  };
  const matches = await earlier.next();
  if (matches.length < 25) matches.push(...(await earlier.next()));

  const facts = { Rating: withDeviation(page), Tier: tierOf(page), Peak: points(page.peak), Games: count(page.games), "W–D–L": record(page), Disconnects: page.disconnects };
  const top = card(
    bar(heading(element("bdi", {}, page.name), " ", badge(standing(page))),
      element("a", { class: "button", href: address("search", { with: page.id }) }, "Compare with…")),
    element("dl", { class: "facts" }, Object.entries(facts).filter(([, value]) => value).map(([name, value]) =>
      element("div", {}, element("dt", {}, name), element("dd", {}, value)))),
    note(page.decay !== 0 && `Decay since the last match: ${move(page.rating - page.carry, page.decay)} (${signed(page.decay)}).`,
      page.carry !== 0 && `Carried into a new season: ${move(page.rating, page.carry)} (${signed(page.carry)}).`,
      pages.length > 1 && element("span", {}, "Also in ", joined(pages.filter((other) => other !== page).map((other) =>
        link(address("player", { id: page.id, ...inPool(other.pool) }), poolNamed(other.pool).name)), ", "), ".")),
    aboutMarks([page]));
  const list = card(element("h3", {}, "Matches"),
    note((asked.from || asked.to) && `From ${span.from} to ${span.to}.`,
      page.left_out > 0 && `${FOR_SIZE} leaves out the first ${counted(page.left_out, "match", "matches")}.`),
    matches.length ? matchesTable("Matches", matches, earlier) : note("There is none in this span."));

  const seasons = page.seasons.map(([index, rank, rating, games, wins, draws, losses, provisional, tier]) =>
    ({ season: ladder.seasons[index], rank, rating, games, wins, draws, losses, provisional, tier })).reverse();
  const rivals = page.rivals.map(([number, wins, draws, losses]) => ({ person: personIn(page.people, number), wins, draws, losses }));
  const aside = element("div", { class: "stack" },
    seasons.length > 0 && card(element("h3", {}, "Seasons"), table("Seasons", [
      ["name", "Season", (row) => [link(address("standings", { season: row.season.name }), row.season.label),
        row.tier > 0 && element("div", { class: "quiet" }, tierOf(row))]],
      ["rank", "Rank", (row) => (row.rank ? count(row.rank) : "–")],
      ["rating", "Rating", (row) => ratingOf(row, row.rating)],
      ["record soft", "W–D–L", record]], seasons, 8), aboutMarks(seasons)),
    rivals.length > 0 && card(element("h3", {}, "Most frequent opponents"), table("Most frequent opponents", [
      ["name", "Opponent", (row) => who(row.person)],
      ["record", "W–D–L", (row) => (row.person.id ? link(address("compare", { a: page.id, b: row.person.id }), record(row)) : record(row))]], rivals)));
  return [page.name, element("div", { class: "stack" }, top, await chartCard([page], span), element("div", { class: "columns" }, list, aside))];
}

// The expected score, read between the points of a grid that the rating system filled in.
function expectedScore({ leads, deviations, log_odds: grid }, a, b) {
  const between = (axis, value, at) => {
    const index = Math.min(axis.findLastIndex((each) => each <= value), axis.length - 2);
    return scale(axis[index], axis[index + 1], at(index), at(index + 1))(value);
  };
  const lead = a.exact[0] - b.exact[0];
  const logOdds = between(deviations, Math.hypot(a.exact[1], b.exact[1]), (row) => between(leads, Math.abs(lead), (column) => grid[row][column]));
  return 1 / (1 + Math.exp(-Math.sign(lead) * logOdds));
}

async function compareView(asked) {
  const pages = (await Promise.all([asked.a, asked.b].map(pagesOf))).map((own) => own.find(({ pool }) => pool === here.pool.number));
  const [a, b] = pages;
  if (!a || !b) return notFound();
  const [odds, pool, matches] = await Promise.all([part(`odds-${here.pool.odds}`), part(`pool-${a.pool}`), matchesIn(a, [...a.part_starts.keys()])]);
  const relation = (row) => row.others.find(({ person }) => person?.id === b.id)?.relation;
  const met = matches.filter((row) => relation(row) < TEAMMATE).reverse();
  const [wins, draws, losses] = [BEATEN, DRAWN, LOST_TO].map((kind) => met.filter((row) => row.kind === RATED && relation(row) === kind).length);
  const expected = expectedScore(odds, a, b);
  const draw = 4 * pool.draw_rate * expected * (1 - expected);
  const split = (id, title, values, show) => element("div", { id }, element("h3", {}, title),
    element("div", { class: "split", "aria-hidden": "true" }, values.map((value, index) => element("span", { class: `share-${index}`, style: `flex:${value * 1000}` }))),
    element("dl", { class: "bar shares" }, [a.name, "Draw", b.name].map((name, index) =>
      element("div", {}, element("dt", {}, element("bdi", {}, name)), element("dd", {}, show(values[index]))))));
  const side = (page, index) => element("div", { class: `side curve-${index}` }, element("h3", {}, who(page)),
    element("p", { class: "figure" }, withDeviation(page)), note(standing(page), page.tier > 0 && "·", tierOf(page)), note(`${record(page)} in all`));
  return [`${a.name} and ${b.name}`, element("div", { class: "stack" },
    card(heading(element("bdi", {}, a.name), " and ", element("bdi", {}, b.name)), element("div", { class: "pair" }, pages.map(side)),
      aboutMarks(pages),
      element("div", { class: "pair loose" },
        split("record", "Against each other", [wins, draws, losses], count),
        split("odds", "The odds today, on neutral ground", [expected - draw / 2, draw, 1 - expected - draw / 2], (share) => `${Math.round(100 * share)}%`)),
      note(a.left_out > 0 && `${FOR_SIZE} has only the matches from ${dayOf(a.part_starts[0])} on, so the record may be incomplete.`,
        matches.some((row) => row.unnamed) && `Matches of more than ${ladder.most_named} players may be missing from the record.`)),
    await chartCard(pages, spanOf(pages, asked)),
    met.length > 0 && card(element("h3", {}, "Their matches, as ", element("bdi", {}, a.name), " saw them"), matchesTable("Their matches", met)))];
}
