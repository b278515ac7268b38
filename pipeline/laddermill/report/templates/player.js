// A player's page, and two players side by side.

// A chart shows every match if that takes no more parts than this.
const MOST_PARTS = 3;
const standing = ({ rank }) => (rank > 0 ? `Rank ${count(rank)}` : rank ? `Unranked: ${ladder.reasons[-1 - rank]}` : "Unranked");
const withDeviation = (page) => [ratingOf(page, page.rating), page.deviation > 0 && ` ± ${points(page.deviation)}`];
const notFound = () => ["No such player", card(heading("No such player"),
  note("Nobody has this address.", !folder && "A single file may have no room for everyone.", "Try the search above."))];

// Unless the address says otherwise: from the first match up to today.
function spanOf(pages, asked) {
  const [first, end] = [Math.min(...pages.map((page) => page.first_minute)), ladder.as_of];
  const [from, to] = [asDay(asked.from) ?? dayOf(first), asDay(asked.to) ?? end].map((day) => (day < end ? day : end)).sort();
  const minutes = [minuteOf(from), minuteOf(to) + DAY - 0.5];
  return { from, to, end, minutes, has: ({ minute }) => minute >= minutes[0] && minute <= minutes[1], said: Boolean(asked.from || asked.to) && `From ${from} to ${to}.` };
}

function spanControls({ from, to, end }) {
  const back = (days) => ({ from: dayOf(minuteOf(end) - days * DAY), to: false });
  const presets = { "3 months": back(92), Year: back(366), All: { from: false, to: false } };
  return bar(
    element("div", { class: "controls" }, Object.entries(presets).map(([label, span], index) =>
      element("a", { id: `span-${index}`, class: "button", href: amended(span), "aria-current": amended(span) === amended({}) && "true" }, label))),
    datesForm(field("From", dateInput("from", from)), field("To", dateInput("to", to))));
}

const WHILE_AWAY = [["carry", "A new season began"], ["rules", "The rules changed"], ["decay", "Decay while away"]];

// The steps of the break after a match. They have marks of their own if the one that adds them up is out of sight.
const stepsAfter = (row, areMarked) => row.away.map(({ minute, rating, cause }, index) => {
  const [[kind, words], change] = [WHILE_AWAY[cause], rating - (row.away[index - 1] ?? row).rating];
  return { minute, rating, mark: areMarked && kind, text: () => `${words}: ${move(rating, change)} (${signed(change)}).` };
});

// Each match, and each step between matches. An outline stands in for those that are too many to load, or not here.
async function curveOf(page, [from, to]) {
  const numbers = partsBetween(page, from, to);
  const matches = numbers.length <= MOST_PARTS ? await matchesIn(page, numbers) : [];
  const since = !matches.length ? Infinity : numbers[0] || page.left_out ? matches[0].minute : -Infinity;
  const outline = (page.outline ?? []).filter(([minute]) => minute < since).map(([minute, rating, deviation]) => ({ minute, rating, deviation, isRough: true }));
  const asPoints = (effects, minute) => effects.map(({ kind, rating, text }) => ({ minute, rating, mark: kind, isAside: true, text: () => text }));
  const minute = minuteOf(ladder.as_of) + DAY - 0.5;
  const played = matches.flatMap((row, index) => [
    !index && since === -Infinity && row.kind !== SET && { minute: row.minute, rating: row.rating - row.change, isStart: true },
    ...asPoints(idleBefore(row), row.minute),
    {
      minute: row.minute, rating: row.rating, deviation: row.deviation, row, mark: { [PENALTY]: "penalty", [SET]: "set" }[row.kind],
      text: () => [row.kind !== SET && [outcome(row), " against ", opponents(row), playedIn(row), ", "], row.kind === RATED && `${againstExpectation(row)}, `,
        gain(row.change), ". ", causes(row, page.name)],
    },
    ...stepsAfter(row, (matches[index + 1]?.minute ?? minute) > to)]).filter(Boolean);
  const today = [...asPoints(idleSince(page), minute), { minute, rating: page.rating, deviation: page.deviation }];
  const isCoarse = outline.length > 0 && since > Math.max(from, page.first_minute);
  return { id: page.id, name: page.name, isCoarse, stops: [...outline, ...played, ...today] };
}

async function chartCard(pages, span) {
  const curves = await Promise.all(pages.map((page) => curveOf(page, span.minutes)));
  const isCut = pages.some((page) => page.left_out && span.minutes[0] < page.part_starts[0]);
  return card(spanControls(span), ratingChart(curves, span.minutes),
    note(isCut ? `${FOR_SIZE} has only the later matches, so before those the chart shows how some days ended.`
      : curves.some((curve) => curve.isCoarse) && "This shows how some days ended. Zoom in to see each match.",
    !poolNamed(pages[0].pool).has_steps
      ? "Ratings here also move between a player's matches. The chart shows that at their next match, or on the last day."
      : pages.length === 1 && curves.some(({ stops }) => stops.some((stop) => stop.isAside && span.has(stop)))
      && "A mark for decay or a new season adds up a whole break between matches, and stands at its end. The line shows each step on its day."));
}

const aboutLarge = (pages) => pages.every((page) => page.large) && `Matches of more than ${ladder.most_named} players are not counted here.`;

function aboutNextDecay({ rating, next_decay: [minute, after], before_next_decay: before }) {
  if (!minute || before === after) return false;
  const other = here.pool.has_form ? "fading form or a new season" : "the carry into a new season";
  return [`Without a match, the next decay is on ${dayOf(minute)}, when the rating will be ${points(after)}.`,
    before !== rating && `That is ${signed(after - before)} from decay, and ${signed(before - rating)} from ${other}.`];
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
    async next() {
      const wanted = numbers.slice(-1);
      const rows = await matchesIn(page, wanted);
      // A part counts as read only once it has come, and only once however often it was asked for.
      return numbers.at(-1) === wanted[0] && numbers.pop() != null ? rows.filter(span.has).reverse() : [];
    },
  };
  const matches = await earlier.next();
  if (matches.length < 25) matches.push(...(await earlier.next()));

  const facts = { Conservative: aboutMerit([page]) && points(coarse(page.merit)), Rating: withDeviation(page), Tier: tierOf(page), Peak: points(page.peak), [gamesTitle()]: count(page.games),
    [outcomesTitle()]: outcomes(page), Disconnects: page.disconnects };
  const otherPools = ladder.pools.filter(({ number }) => number !== page.pool && pages.some(({ pool }) => pool === number));
  const top = card(
    bar(heading(element("bdi", {}, page.name), " ", badge(standing(page))),
      element("a", { class: "button", href: address("search", { with: page.id }) }, "Compare with…")),
    element("dl", { class: "facts" }, Object.entries(facts).filter(([, value]) => value).map(([name, value]) =>
      element("div", {}, element("dt", {}, name), element("dd", {}, value)))),
    note(idleSince(page).map(({ text }) => text), aboutMerit([page]),
      aboutNextDecay(page),
      page.costly > 0 && page.bombs > 0 && aboutBombs(page),
      pages.length > 1 && element("span", {}, "Also in ", joined(otherPools.map(({ name }) => link(address("player", { id: page.id, pool: name }), name)), ", "), ".")),
    aboutMarks([page]));
  const list = card(element("h3", {}, "Matches"),
    note(span.said, eventsLeftOut(matches),
      page.left_out > 0 && `${FOR_SIZE} leaves out the first ${counted(page.left_out, "match", "matches")}.`),
    matches.length ? matchesTable("Matches", page, matches, earlier) : note("There is none in this span."));

  const seasons = page.seasons.map(([index, rank, rating, games, wins, draws, losses, provisional, tier]) =>
    ({ season: ladder.seasons[index], rank, rating, games, wins, draws, losses, provisional, tier })).reverse();
  const rivals = page.rivals.map(([number, wins, draws, losses]) => ({ person: personIn(page.people, number), wins, draws, losses }));
  const aside = element("div", { class: "stack" },
    seasons.length > 0 && card(element("h3", {}, "Seasons"), table("Seasons", [
      ["name", "Season", (row) => [link(address("standings", { season: row.season.name }), row.season.label),
        row.tier > 0 && element("div", { class: "quiet" }, tierOf(row))]],
      ["rank", "Rank", (row) => (row.rank ? count(row.rank) : "–")],
      ["rating", "Rating", (row) => ratingOf(row, row.rating)],
      ["record soft", outcomesTitle(), (row) => [outcomes(row), here.pool.by_place && ` of ${count(row.games)}`]]], seasons, 8), aboutMarks(seasons)),
    rivals.length > 0 && card(element("h3", {}, "Most frequent opponents"), table("Most frequent opponents", [
      ["name", "Opponent", (row) => who(row.person)],
      ["record", here.pool.by_place ? "Ahead–level–behind" : "W–D–L", (row) => (row.person.id ? link(address("compare", { a: page.id, b: row.person.id }), record(row)) : record(row))]], rivals),
      note(aboutLarge([page]))));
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

// Whole percents that add up to 100. Nothing that may happen is 0%, or certain.
function percents(shares) {
  const whole = shares.map((share) => Math.floor(100 * share));
  const neediest = [...shares.keys()].sort((a, b) => 100 * shares[b] - whole[b] - (100 * shares[a] - whole[a]));
  for (const index of neediest.slice(0, 100 - whole.reduce((sum, each) => sum + each))) whole[index]++;
  return whole.map((each, index) => (each === 100 ? ">99%" : !each && shares[index] > 0 ? "<1%" : `${each}%`));
}

async function compareView(asked) {
  const pages = (await Promise.all([asked.a, asked.b].map(pagesOf))).map((own) => own.find(({ pool }) => pool === here.pool.number));
  const [a, b] = pages;
  if (!a || !b) return notFound();
  if (a.id === b.id) { // An alias may have made the two one player.
    Object.assign(here, { view: "player", asked: { id: a.id, ...inPool(a.pool) } });
    return playerView(here.asked);
  }
  const span = spanOf(pages, asked);
  const [odds, pool, matches] = await Promise.all([part(`odds-${here.pool.odds}`), part(`pool-${a.pool}`), matchesIn(a, partsBetween(a, ...span.minutes))]);
  const relation = (row) => row.others.find(({ person }) => person?.id === b.id)?.relation;
  const met = matches.filter((row) => span.has(row) && !row.large && relation(row) != null).reverse();
  const rated = met.filter((row) => row.kind === RATED);
  const against = [BEATEN, DRAWN, LOST_TO].map((kind) => rated.filter((row) => relation(row) === kind).length);
  // As in the standings, only a first place is a win, and a shared one is a draw.
  const worst = (row) => Math.max(...row.others.map((other) => other.relation).filter((each) => each < TEAMMATE));
  const together = rated.filter((row) => relation(row) === TEAMMATE).map(worst);
  const [wins, draws, losses] = [BEATEN, DRAWN, LOST_TO].map((kind) => together.filter((each) => each === kind).length);
  const expected = expectedScore(odds, a, b);
  const draw = 4 * pool.draw_rate * expected * (1 - expected);
  const chances = [expected - draw / 2, draw, 1 - expected - draw / 2];
  const split = (id, title, values, shown) => element("div", { id }, element("h3", {}, title),
    element("div", { class: "split", "aria-hidden": "true" }, values.map((value, index) => element("span", { class: `share-${index}`, style: `flex:${value * 1000}` }))),
    element("dl", { class: "bar shares" }, [a.name, "Draw", b.name].map((name, index) =>
      element("div", {}, element("dt", {}, element("bdi", {}, name)), element("dd", {}, shown[index])))));
  const side = (page, index) => element("div", { class: `side curve-${index}` }, element("h3", {}, who(page)),
    element("p", { class: "figure" }, withDeviation(page)), note(standing(page), page.tier > 0 && "·", tierOf(page)),
    note(here.pool.by_place ? `${counted(page.wins + page.draws, "first place")} in ${counted(page.games, "event")}` : `${record(page)} in all`));
  return [`${a.name} and ${b.name}`, element("div", { class: "stack" },
    card(heading(element("bdi", {}, a.name), " and ", element("bdi", {}, b.name)), element("div", { class: "pair" }, pages.map(side)),
      aboutMarks(pages),
      element("div", { class: "pair loose" },
        against.some(Boolean) ? split("record", "Against each other", against, against.map(count))
          : element("div", { id: "record" }, element("h3", {}, "Against each other"),
            element("p", {}, `They have no rated match against each other${span.said || a.left_out || aboutLarge(pages) ? " here" : ""}.`)),
        split("odds", "The odds today, on neutral ground", chances, percents(chances)),
        together.length > 0 && element("div", { id: "together" }, element("h3", {}, "On the same side"),
          element("p", { class: "figure" }, record({ wins, draws, losses })), note("Wins, draws and losses."))),
      note(span.said && `Their record and their matches are from ${span.from} to ${span.to}.`,
        a.left_out > 0 && `${FOR_SIZE} has only the matches from ${dayOf(a.part_starts[0])} on, so the record may be incomplete.`, aboutLarge(pages))),
    await chartCard(pages, span),
    met.length > 0 && card(element("h3", {}, "Their matches, as ", element("bdi", {}, a.name), " saw them"), matchesTable("Their matches", a, met)))];
}
