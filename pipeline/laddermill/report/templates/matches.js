// Matches in words: one player's, and a pool's latest.

const when = ({ minute }) => [element("span", { class: "day" }, dayOf(minute)), " ", element("span", { class: "quiet" }, clockOf(minute))];
const sentence = (...parts) => [parts, " "];

// The first few, with the rest behind a click.
function folded(items, separator, most, unnamed = 0) {
  const [first, rest] = [items.slice(0, most), items.slice(most)];
  return [joined(first, separator), rest.length + unnamed > 0 && [" ", element("details", {},
    element("summary", {}, `and ${count(rest.length + unnamed)} more`), joined(rest, separator), unnamed > 0 && ` (${count(unnamed)} are not listed)`)]];
}
const names = (people, unnamed) => folded(people.map((person) => who(person)), ", ", people.length > 5 ? 3 : 5, unnamed);
const othersWho = (row, fits) => row.others.filter(fits).map(({ person }) => person);
const opponents = (row) => names(othersWho(row, ({ relation }) => relation < TEAMMATE), row.unnamed);

function outcome(row) {
  if (row.kind !== RATED) return element("span", { class: row.kind === PENALTY ? "down" : "quiet" }, ["", "Void", "Penalty", "Set"][row.kind]);
  const isClear = new Set(row.others.map(({ relation }) => relation).filter((relation) => relation < TEAMMATE)).size === 1;
  const word = (isClear && { 100: "Won", 50: "Drew", 0: "Lost" }[row.scored]) || `Scored ${row.scored}%`;
  return [tinted(row.scored - 50, word), row.points != null && row.against != null && [" ", element("span", { class: "day" }, `${row.points}–${row.against}`)]];
}

// All that moved the rating besides the result itself.
function causes(row) {
  const before = row.rating - row.change;
  const leavers = othersWho(row, ({ left }) => left);
  const left = joined(present([row.left > 0 && "This player", leavers.length > 0 && element("span", {}, names(leavers))]), " and ");
  const effect = row.kind === PENALTY ? ", and this is the penalty." : row.kind === VOID ? `, so the match is void${row.split ? " for this side" : ""}.`
    : row.split ? ", so only the sides that finished are rated."
    : row.forfeit ? ", which forfeits the match for the whole side." : ", and the recorded result stands.";
  return present([
    row.decay !== 0 && sentence(`Decay while away: ${move(before - row.carry, row.decay)} (${signed(row.decay)}).`),
    row.carry !== 0 && sentence(`Carried into a new season: ${move(before, row.carry)} (${signed(row.carry)}).`),
    row.kind === SET && sentence("The rating was set by hand."),
    left.length > 0 && sentence(left, " disconnected", effect),
    row.kind === VOID && !left.length && !row.unnamed && sentence("Two of its accounts are one player."),
    row.weight != null && sentence(`It weighs ${row.weight}.`),
  ]);
}

function matchesTable(label, rows, fetchMore) {
  const teammates = (row) => othersWho(row, ({ relation }) => relation === TEAMMATE);
  return table(label, [
    ["when left soft", "Date", when],
    ["name", "Opponents", (row) => [element("div", { class: "opponents" }, opponents(row)),
      element("div", { class: "quiet cause" }, teammates(row).length > 0 && sentence("With ", names(teammates(row)), "."), causes(row))]],
    ["result left", "Result", outcome],
    ["expected wide soft", "Expected", (row) => row.kind === RATED && `${row.expected}%`],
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
    const sides = [...Map.groupBy(match, (seat) => seat.side).values()].sort((a, b) => a[0].place - b[0].place);
    const isVoid = !match[0].split && !match.some((seat) => seat.kind === RATED);
    const team = (side) => joined(side.map(player), ", ");
    if (sides.length > 2) {
      const place = (side) => 1 + sides.filter((other) => other[0].place < side[0].place).length;
      const label = (side) => (side[0].split && side[0].kind !== RATED ? "Unrated: " : `${place(side)}. `);
      const ranked = sides.map((side) => element("span", { class: "whole" }, !isVoid && element("span", { class: "quiet" }, label(side)), team(side)));
      return [isVoid && "Void: ", folded(ranked, " ", 4, match[0].unnamed)];
    }
    const [[one], [other] = []] = sides;
    const verb = isVoid ? "against" : one.place === other?.place ? "drew with" : "beat";
    return [team(sides[0]), element("span", { class: "quiet" }, ` ${verb} `), team(sides[1] ?? []),
      one.points != null && one.against != null && element("b", { class: "day" }, ` ${one.points}–${one.against}`), isVoid && [" ", badge("Void")]];
  }
  return ["Latest results", card(heading("Latest results"),
    note(`The last ${counted(matches.length, "match", "matches")}. Earlier ones are on the players' pages.`),
    table("Latest results", [["when left soft", "Date", ([seat]) => when(seat)], ["name", "Result", result]], matches))];
}
