// Who rose and fell between two days. Each day's table has sums by cause, so a change is a subtraction.

const CAUSES = { from_play: "Play", from_decay: "Decay", from_carry: "Carry", from_penalties: "Penalties", from_set: "Set" };

function moversTable(title, rows) {
  if (!rows.length) return null;
  const cause = (row, name) => coarse(row.to[name] - (row.from?.[name] ?? 0));
  const causes = Object.entries(CAUSES).filter(([name]) => rows.some((row) => cause(row, name)));
  const ends = (row, show) => joined([row.from, row.to].map((end) => (end && show(end)) || "–"), " → ");
  const inBrief = (row) => causes.filter(([name]) => cause(row, name)).map(([name, label]) => `${label.toLowerCase()} ${signed(cause(row, name))}`);
  return card(element("h3", {}, `${title} `, element("span", { class: "quiet" }, count(rows.length))), table(title, [
    ["name", "Player", (row) => [who(row.to), element("div", { class: "narrow quiet" }, inBrief(row).join(", "))]],
    ["rank wide soft", "Rank", (row) => ends(row, (end) => end.rank && count(end.rank))],
    ["ratings wide", "Rating", (row) => ends(row, (end) => ratingOf(end, coarse(end.rating)))],
    ["change", "Change", (row) => [row.from && gain(coarse(row.change)), element("div", { class: "narrow quiet" }, ratingOf(row.to, coarse(row.to.rating)))]],
    ["games wide soft", "Games", (row) => count(row.to.games - (row.from?.games ?? 0))],
    ...causes.map(([name, label]) => [`${name} wide soft`, label, (row) => signed(cause(row, name))]),
  ], rows, 10), aboutMarks(rows.flatMap((row) => [row.from, row.to])));
}

async function moversView(asked) {
  const wanted = [asDay(asked.from) ?? ladder.previous ?? ladder.days[0], asDay(asked.to) ?? ladder.as_of].sort();
  const [from, to] = wanted.map(dayAtMost);
  const [before, after] = await Promise.all([standingsOf(from), standingsOf(to)]);
  const earlier = new Map(before.map((row) => [row.id, row]));
  const rows = after.map((row) => ({ from: earlier.get(row.id), to: row, change: row.rating - earlier.get(row.id)?.rating }));
  const tables = present([
    moversTable("Risers", rows.filter((row) => row.change > 0).sort((a, b) => b.change - a.change)),
    moversTable("Fallers", rows.filter((row) => row.change < 0).sort((a, b) => a.change - b.change)),
    moversTable("Newcomers", rows.filter((row) => !row.from).sort((a, b) => b.to.rating - a.to.rating)),
  ]);
  const dayChoice = (name, day) => (isDaily() ? dateInput(name, day, ladder.days[0])
    : element("select", { id: name, name }, ladder.days.toReversed().map((each) => option(each, each, day))));
  return ["Movers", element("div", { class: "stack movers" },
    card(bar(heading(`Movers from ${from} to ${to}`), datesForm(field("From", dayChoice("from", from)), field("To", dayChoice("to", to)))),
      note(snapped(wanted[0], from), snapped(wanted[1], to), daysLeftOut(), !tables.length && "Nobody moved between these days.",
        ladder.left_out.players > 0 && `${FOR_SIZE} leaves out ${counted(ladder.left_out.players, "player")} further down, so these lists are not complete.`)),
    tables)];
}
