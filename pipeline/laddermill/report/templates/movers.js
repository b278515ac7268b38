// Who rose and fell between two days. Each day's table has sums by cause, so a change is a subtraction.

const CAUSES = {
  from_play: "Play", from_decay: "Decay", from_carry: "Carry", from_penalties: "Penalties", from_set: "Set", from_other_pools: "Other pools",
};

// `unplayed` is what the ratings file has added to a player's games.
const gamesPlayed = (row) => (row ? row.games - (row.unplayed ?? 0) : 0);

function moversTable(title, rows) {
  if (!rows.length) return null;
  const own = (row, name) => coarse((row.to[name] ?? 0) - (row.from?.[name] ?? 0));
  const total = (row) => Object.keys(CAUSES).reduce((sum, name) => sum + cause(row, name), 0);
  // A cause that stands alone is the whole change, with whatever is too small to be shown.
  const isAlone = (row, name) => row.from && Object.keys(CAUSES).every((each) => Boolean(own(row, each)) === (each === name));
  const cause = (row, name) => (isAlone(row, name) ? coarse(row.change) : own(row, name));
  const causes = Object.entries(CAUSES).filter(([name]) => rows.some((row) => cause(row, name)));
  const areNew = !rows[0].from;
  const ends = (row, show) => joined((areNew ? [row.to] : [row.from, row.to]).map((end) => (end && show(end)) || "–"), " → ");
  const inBrief = (row) => causes.filter(([name]) => cause(row, name)).map(([name, label]) => `${label.toLowerCase()} ${signed(cause(row, name))}`);
  return card(element("h3", {}, `${title} `, element("span", { class: "quiet" }, count(rows.length))), table(title, [
    ["name", "Player", (row) => [who(row.to), tierBadge(row.from, row.to), element("div", { class: "narrow quiet" }, inBrief(row).join(", "))]],
    ["rank wide soft", "Rank", (row) => ends(row, (end) => end.rank && count(end.rank))],
    [areNew ? "ratings" : "ratings wide", "Rating", (row) => ends(row, (end) => ratingOf(end, coarse(end.rating)))],
    !areNew && ["change", "Change", (row) => [gain(coarse(row.change)),
      element("div", { class: "narrow quiet" }, "to ", ratingOf(row.to, coarse(row.to.rating)))]],
    ["games wide soft", gamesTitle(), (row) => count(gamesPlayed(row.to) - gamesPlayed(row.from))],
    ...causes.map(([name, label]) => [`${name} wide soft`, label, (row) => signed(cause(row, name))]),
  ], rows, 10), aboutMarks(rows.flatMap((row) => [row.from, row.to])),
  !areNew && rows.some((row) => total(row) !== coarse(row.change)) && note("Each figure is rounded, so the causes may not add up to the change."));
}

// As in `diff`, a season's name stands for its last day. One in progress has only got as far as the ladder.
function dayNamed(text) {
  const season = ladder.seasons.find(({ name }) => name === text);
  return season ? lastDayOf(season) : text;
}

function seasonChoice(season) {
  const onchange = ({ target }) => go(address("movers", { season: target.value }));
  return ladder.seasons.length > 0 && field("Movers of", element("select", { id: "when", onchange },
    option("", "Any two days", season?.name ?? ""), ladder.seasons.toReversed().map((each) => option(each.name, seasonTitle(each), season?.name))));
}

async function moversView(asked) {
  const season = ladder.seasons.find(({ name }) => name === asked.season);
  const wanted = season ? [season.eve, lastDayOf(season)] : [asked.from, asked.to ?? asked.day].map(dayNamed);
  const to = nearestDay(asDay(wanted[1]) ?? ladder.as_of);
  const previous = to === ladder.as_of ? ladder.previous : ladder.snapshots.findLast((day) => day < to);
  const from = nearestDay(asDay(wanted[0]) ?? previous ?? ladder.days[0]);
  const [before, after] = await Promise.all([from, to].map(async (day) => (await standingsOf(tableOf(day))).filter((row) => !row.only_here)));
  const earlier = new Map(before.map((row) => [row.id, row]));
  const rows = after.map((row) => ({ from: earlier.get(row.id), to: row, change: row.rating - earlier.get(row.id)?.rating }));
  const later = new Set(after.map((row) => row.id));
  const gone = before.filter((row) => !later.has(row.id));
  const tables = present([
    moversTable("Risers", rows.filter((row) => row.change > 0).sort((a, b) => b.change - a.change)),
    moversTable("Fallers", rows.filter((row) => row.change < 0).sort((a, b) => a.change - b.change)),
    moversTable("Newcomers", rows.filter((row) => !row.from).sort((a, b) => b.to.rating - a.to.rating)),
    gone.length > 0 && card(element("h3", {}, "Not yet there ", element("span", { class: "quiet" }, count(gone.length))), table("Not yet there", [
      ["name", "Player", (row) => [who(row), tierBadge(row)]], ["rating", `Rating on ${from}`, (row) => ratingOf(row, coarse(row.rating))]], gone, 10), aboutMarks(gone)),
  ]);
  const whole = (day) => element("span", { class: "day" }, day);
  const [form, hint] = daysForm(["From", "from", from], ["To", "to", to]);
  return ["Movers", element("div", { class: "stack movers" },
    card(bar(heading("Movers", ofPool(), " from ", whole(from), " to ", whole(to)), element("div", { class: "controls" }, seasonChoice(season), form)),
      hint,
      note(asked.season && !season && "That season is not here.", snapped(wanted[0], "from", { from, to }), snapped(wanted[1], "to", { from, to }),
        from > to && element("strong", {}, "From is later than To, so these changes run back in time."),
        "Each day counts as it ended.", aboutDays(), daysLeftOut(),
        !tables.length && ([from, to].some(isQuiet) ? "No match was played between these days." : "Nobody moved between these days."),
        ladder.left_out.players > 0 && `${FOR_SIZE} leaves out ${counted(ladder.left_out.players, "player")} further down, so these lists are not complete.`)),
    tables)];
}
