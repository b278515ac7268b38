// Matches in words: one player's, and a pool's latest.

const when = ({ minute }) => [element("span", { class: "day" }, dayOf(minute)), " ", element("span", { class: "quiet" }, clockOf(minute))];
const sentence = (...parts) => [parts, " "];

// In a pool that includes others, the one that a match was played in.
function playedIn(row) {
  const pool = poolNamed(row.played_in - 1);
  return pool ? element("span", { class: "quiet played-in" }, " in ", element("bdi", {}, pool.name)) : false;
}

// The first few, with the rest behind a click.
function folded(items, separator, most, unnamed = 0) {
  const [first, rest] = [items.slice(0, most), items.slice(most)];
  return [joined(first, separator), rest.length + unnamed > 0 && [" ", element("details", {},
    element("summary", {}, `and ${count(rest.length + unnamed)} more`), joined(rest, separator), unnamed > 0 && ` (${count(unnamed)} are not listed)`)]];
}
const names = (people, unnamed) => folded(people.map((person) => who(person)), ", ", people.length > 5 ? 3 : 5, unnamed);
const othersWho = (row, fits) => row.others.filter(fits).map(({ person }) => person);
const opponents = (row) => (row.nth && row.large ? counted(row.unnamed, "other")
  : names(othersWho(row, ({ relation }) => relation < TEAMMATE), row.unnamed));

const ORDINALS = new Intl.PluralRules("en", { type: "ordinal" });
const ordinal = (place) => count(place) + ({ one: "st", two: "nd", few: "rd" }[ORDINALS.select(place)] ?? "th");
const grouped = (figure) => figure.replace(/\d+/, (digits) => count(+digits));
const againstExpectation = (row) => (row.expected_place
  ? `expected ${ordinal(row.expected_place)}${row.performance ? `, performance ${grouped(points(row.performance))}` : ""}` : `expected ${row.expected}%`);
const scoreOf = (row) => row.points != null && row.against != null && `${row.points}–${row.against}`;

function outcome(row) {
  if (row.kind !== RATED) return element("span", { class: row.kind === PENALTY ? "down" : "quiet" }, ["", "Unrated", "Penalty", "Set"][row.kind]);
  if (row.field) return tinted(row.scored - 50, `${row.joint ? "Joint " : ""}${ordinal(row.place)} of ${count(row.field)}`);
  const word = { 100: "Won", 50: "Drew", 0: "Lost" }[row.scored] ?? `Result ${row.scored}%`;
  // A forfeit overrules the score.
  return [tinted(row.scored - 50, word), row.forfeit ? " by forfeit" : scoreOf(row) && [" ", element("span", { class: "day" }, scoreOf(row))]];
}

// The changes between matches as `history` tells them: the kind of each, the rating that it left, and a sentence.
function idleEffects({ other_pools: elsewhere, decay, carry }, rating, since) {
  const beforeDecay = rating - carry - decay;
  const faded = here.pool.has_form ? "Fading form or decay" : "Decay";
  return present([
    elsewhere !== 0 && { kind: "elsewhere", rating: beforeDecay, text: `From other pools: ${move(beforeDecay, elsewhere)} (${signed(elsewhere)}).` },
    decay !== 0 && { kind: "decay", rating: rating - carry, text: `${faded} ${since}: ${move(rating - carry, decay)} (${signed(decay)}).` },
    carry !== 0 && { kind: "carry", rating, text: `Carried into a new season: ${move(rating, carry)} (${signed(carry)}).` }]);
}
const idleBefore = (row) => idleEffects(row, row.rating - row.change, "while away");
const idleSince = (page) => idleEffects(page, page.rating, "since the last match");
const aboutBombs = ({ bombs, costly }) => `Bombs now ${bombs}; above ${costly - 1}, a disconnect costs points.`;

// All that moved the rating of the player with this name, besides the result itself.
function causes(row, name) {
  const leavers = othersWho(row, ({ left, person }) => left && !(row.left && person?.name === name));
  const left = joined(present([row.left > 0 && element("bdi", {}, name), leavers.length > 0 && element("span", {}, names(leavers))]), " and ");
  const isUnnamed = !left.length && (row.split || row.forfeit);
  const effect = row.kind === PENALTY ? ", and this is the penalty." : row.kind === VOID ? `, so the match is unrated${row.split ? " for this side" : ""}.`
    : row.split ? ", so only the sides that finished are rated."
    : row.forfeit ? ", which forfeits the match for the whole side." : ", and the recorded result stands.";
  return present([
    idleBefore(row).map(({ text }) => sentence(text)),
    row.kind === SET && sentence("The rating was set by hand."),
    Boolean(left.length || isUnnamed) && sentence(isUnnamed ? "Someone" : left, " disconnected", effect),
    row.costly > 0 && sentence(row.kind === VOID && "That one was free. ", row.kind === RATED && "There was no further penalty. ", aboutBombs(row)),
    row.kind === VOID && !left.length && !row.unnamed && sentence("Two of its accounts are one player."),
    row.weight != null && sentence(`It weighs ${row.weight}.`),
  ]);
}

function matchesTable(label, { id, name }, rows, fetchMore) {
  const hasPercent = (row) => row.kind === RATED && !row.field;
  const teammates = (row) => othersWho(row, ({ relation }) => relation === TEAMMATE);
  return table(label, [
    ["when left soft", "Date", (row) => [when(row),
      hasPercent(row) && element("div", { class: here.pool.by_place ? "expectation" : "narrow expectation" }, `Expected ${row.expected}%`)]],
    ["name", "Opponents", (row) => [element("div", { class: "opponents" }, opponents(row), playedIn(row)),
      element("div", { class: "quiet cause" }, teammates(row).length > 0 && sentence("With ", names(teammates(row)), "."), causes(row, name))]],
    ["result left", "Result", (row) => [toEvent(row, outcome(row), id),
      row.kind === RATED && row.field > 0 && [", ", element("span", { class: "quiet told" }, againstExpectation(row))]]],
    !here.pool.by_place && ["expected wide soft", "Expected", (row) => hasPercent(row) && `${row.expected}%`],
    ["ratings wide", "Rating", (row) => move(row.rating, row.change)],
    ["change", "Change", (row) => [gain(row.change), element("div", { class: "narrow quiet" }, points(row.rating))]],
  ], rows, 25, fetchMore);
}

async function resultsView() {
  const latest = await part(`results-${here.pool.number}`);
  const seats = latest ? matchesOf(latest.rows, latest.people) : [];
  const matches = [...Map.groupBy(seats, (seat) => seat.match).values()].reverse();
  const player = (seat) => element("span", {}, who(personIn(latest.people, seat.who)), seat.left > 0 && " (disconnected)",
    seat.who > 0 && seat.kind !== VOID && [" ", element("span", { class: "small" }, gain(seat.change))]);
  function result(match) {
    const sides = [...Map.groupBy(match, (seat) => seat.side).values()];
    const [one] = match;
    const isVoid = !match.some((seat) => seat.kind === RATED || seat.place);
    const team = (side) => joined(side.map(player), ", ");
    if (one.nth) {
      const label = ([{ place }]) => (place ? `${place}. ` : "Unrated: ");
      const ranked = sides.map((side) => element("span", { class: "whole" }, !isVoid && element("span", { class: "quiet" }, label(side)), team(side)));
      const rest = element("details", {}, element("summary", {}, `and ${count(sides.length - 4)} more`), joined(ranked.slice(4), " "));
      return [isVoid && "Unrated: ", joined(ranked.slice(0, 4), " "), sides.length > 4 && [" ", rest], unlisted(one), playedIn(one),
        hasEvent(one) && [" ", element("span", { class: "day to-event" }, toEvent(one, "Full table"))]];
    }
    const verb = isVoid ? "against" : sides[1][0].behind ? "beat" : "drew with";
    return [team(sides[0]), element("span", { class: "quiet" }, ` ${verb} `), team(sides[1]),
      one.forfeit && !isVoid ? [" ", badge("Forfeit")] : scoreOf(one) && element("b", { class: "day" }, ` ${scoreOf(one)}`),
      isVoid && [" ", badge("Unrated")], unlisted(one), playedIn(one)];
  }
  const unlisted = ({ unnamed }) => unnamed > 0 && element("span", { class: "quiet" }, ` (${counted(unnamed, "player")} not listed)`);
  return ["Latest results", card(heading("Latest results", ofPool()),
    note(`The last ${counted(matches.length, "match", "matches")}. Earlier ones are on the players' pages.`, eventsLeftOut(seats)),
    table("Latest results", [["when left soft", "Date", ([seat]) => when(seat)], ["name", "Result", result]], matches))];
}
