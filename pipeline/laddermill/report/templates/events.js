// An event, which is a match of over two sides, as a table by place.

const dayNumber = (minute) => Math.floor(minute / DAY);
const hasEvent = ({ nth, minute }) => nth > 0 && dayNumber(minute) >= ladder.events.first_day;

// The text, as a link if the row's event has a page. With a player's `id`, that opens at their row.
const toEvent = (row, text, id) => (hasEvent(row)
  ? link(address("event", { pool: here.pool.name, day: dayOf(row.minute), n: row.nth, page: id && row.line >= PAGE && 1 + Math.floor(row.line / PAGE), id }), text)
  : text);
const eventsLeftOut = (rows) => rows.some((row) => row.nth && !hasEvent(row)) &&
  `${FOR_SIZE} has no tables of events before ${dayOf(ladder.events.first_day * DAY)}.`;

async function eventOn(day, nth) {
  const { first_day: first, shards } = ladder.events;
  if (!shards || !Number.isSafeInteger(nth) || !hasEvent({ nth, minute: minuteOf(day) })) return undefined;
  const columns = await part(`events-${(dayNumber(minuteOf(day)) - first + nth + here.pool.number) % shards}`);
  return rowsOf(columns, columns.nth.length).find((each) => each.pool === here.pool.number && each.nth === nth && dayOf(each.minute) === day);
}

async function eventView(asked) {
  const event = await eventOn(asDay(asked.day), Number(asked.n ?? 1));
  if (!event) {
    return ["No such event", card(heading("No such event"),
      note("No event has this address.", !folder && "A single file may have no room for the earlier ones."))];
  }
  const { start, stop, pager } = paged(asked, event.count);
  const rows = await rowsBetween("places", event.first + start, event.first + stop);
  // A team's place stands beside its first player.
  const leads = (row) => !row.follows || row === rows[0];
  const isShown = (row) => row.name != null && row.kind !== VOID;
  const columns = [
    ["rank", "Place", (row) => (leads(row) ? (row.place ? count(row.place) : "–") : element("span", { class: "quiet follows" }, "with"))],
    ["name", "Player", (row) => [who(row.name != null && row), row.left > 0 && element("span", { class: "quiet" }, " (disconnected)"),
      row.expected_place > 0 && leads(row) && element("div", { class: "narrow quiet" }, againstExpectation(row))]],
    ["expected wide soft", "Expected", (row) => row.expected_place > 0 && leads(row) && ordinal(row.expected_place)],
    rows.some((row) => row.performance) && ["performance wide", "Performance", (row) => row.performance !== 0 && points(row.performance)],
    ["rating", "Rating", (row) => isShown(row) && points(row.rating)],
    ["change", "Change", (row) => isShown(row) && gain(row.change)],
  ];
  const [whole] = table("Places", columns, rows, PAGE);
  whole.tBodies[0].rows[rows.findIndex(({ id }) => id && id === asked.id)]?.setAttribute("aria-current", "true");
  const title = `Event ${event.nth > 1 ? `${count(event.nth)} ` : ""}on ${asked.day}`;
  return [title, card(heading(title, ofPool()),
    note(clockOf(event.minute) && `At ${clockOf(event.minute)}.`,
      event.played_in > 0 && poolNamed(event.played_in - 1) && element("span", {}, "Played", playedIn(event), "."),
      `${counted(event.count, "player")}${event.field === event.count ? "" : `, and ${counted(event.field, "rated side")}`}.`,
      "Ratings are those after the event.",
      rows.some((row) => row.performance) && "A performance is the rating that would be expected to take that place."),
    pager("Pages"), whole, pager("Pages, below the table"))];
}
