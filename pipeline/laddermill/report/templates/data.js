// The parts that Laddermill wrote. The single file holds them all, and a site has a script for each.

let ladder;
const folder = document.documentElement.dataset.folder;
const parts = new Map();
const waiting = new Map();
function loaded(name, value) {
  parts.set(name, Promise.resolve(value)); // It may come after the page has given up on it.
  waiting.get(name)?.(value);
  waiting.delete(name);
}
const MOST_WAIT = 30_000;
const FOR_SIZE = folder ? "To keep its size down, this site" : "To stay small, this file";

function part(name) {
  if (!parts.has(name)) {
    parts.set(name, new Promise((resolve, reject) => {
      if (!folder) return resolve(JSON.parse(byId(`part-${name}`).textContent));
      waiting.set(name, resolve);
      const giveUp = () => {
        if (waiting.get(name) !== resolve) return;
        waiting.delete(name);
        parts.delete(name);
        reject(new Error("This could not be loaded. Check your connection. If the ladder has just been updated, reload the page."));
      };
      setTimeout(giveUp, MOST_WAIT);
      // A host may answer with a page of its own, which loads and gives nothing.
      document.head.append(element("script", { src: `${folder}/${name}.js`, onerror: giveUp, onload: giveUp }));
    }));
  }
  return parts.get(name);
}

// Whether the host now has another build. A page that is opened from a disk may not ask.
async function isOutdated() {
  if (!folder || !location.protocol.startsWith("http")) return false;
  const page = await fetch(location.href, { cache: "no-cache" }).then((answer) => answer.text()).catch(() => "");
  return (page.match(/data-folder="(laddermill-\w+)"/)?.[1] ?? folder) !== folder;
}

// Columns as rows. A column of zeros was left out, and these may have been.
const ZEROS = Object.fromEntries(`rank rating deviation games wins draws losses no_page pool is_new rank_before rating_before
  from_play from_decay from_carry from_penalties from_set from_other_pools kind scored expected other_pools decay carry change
  left forfeit split unnamed count played_in steps bombs costly field large behind who match side place provisional tier
  merit only_here nth line joint follows expected_place performance`.split(/\s+/).map((name) => [name, 0]));

function rowsOf(columns, length) {
  const names = Object.keys(columns);
  return Array.from({ length }, (_, index) => {
    const row = Object.create(ZEROS);
    for (const name of names) row[name] = columns[name][index];
    return row;
  });
}

// Some rows of a table that is cut into numbered parts.
async function rowsBetween(name, from, to) {
  const [numbers, each] = [[], ladder.rows_per_part];
  for (let number = Math.floor(from / each); from < to && number * each < to; number++) numbers.push(number);
  const pieces = await Promise.all(numbers.map((number) => part(`${name}-${number}`)));
  return pieces.flatMap((piece) => rowsOf(piece, piece.id.length)).slice(from % each, (from % each) + to - from);
}

// The pool's rows in a day's or a season's table, ranked players first. All of them, or from `start` to `stop`.
async function standingsOf(name, start = 0, stop = Infinity, pool = here.pool.number) {
  const [first, size] = (await part(`pool-${pool}`)).extents[name] ?? [0, 0];
  return rowsBetween(`table-${name}`, first + start, first + Math.min(stop, size));
}

const personIn = (people, number) => (number ? { id: people[number][0], name: people[number][1] } : null);
const [RATED, VOID, PENALTY, SET] = [0, 1, 2, 3];
const [BEATEN, DRAWN, LOST_TO, TEAMMATE] = [0, 1, 2, 3];

function matchesOf(columns, people) {
  let [minute, taken, read] = [0, 0, 0];
  return rowsOf(columns, columns.minute.length).map((row) => {
    const codes = Array.from({ length: row.count }, () => columns.others?.[taken++] ?? 0);
    const others = codes.map((code) => ({ person: personIn(people, Math.floor(code / 10)), left: code % 10 >= 5, relation: code % 5 }));
    minute += row.minute;
    const away = Array.from({ length: row.steps }, () => columns.away.slice(read, (read += 3)))
      .map(([later, rating, cause]) => ({ minute: minute + later, rating, cause }));
    return Object.assign(row, { minute, others, away });
  });
}

// A player's page in each of their pools.
async function pagesOf(id = "") {
  const shard = [...id.slice(0, 4)].reduce((sum, letter) => sum * 131 + letter.charCodeAt(), 0) % ladder.shards;
  const { pages, people } = await part(`players-${shard}`);
  return pages.filter((page) => page.id === id).map((page) => ({ ...page, people }));
}

// The numbers of the parts that hold a player's matches between two minutes.
const partsBetween = ({ part_starts: starts }, from, to) =>
  [...starts.keys()].filter((number) => starts[number] <= to && (starts[number + 1] ?? Infinity) >= from);

async function matchesIn(page, numbers) {
  const pieces = await Promise.all(numbers.map((number) =>
    (number === page.part_starts.length - 1 ? { rows: page.latest, people: page.people } : part(`matches-${page.number}-${number}`))));
  return pieces.flatMap(({ rows, people }) => matchesOf(rows, people));
}

const dayAfter = (day, days = 1) => dayOf(minuteOf(day) + days * DAY);
// Before the first match there is nobody, unless the ladder has starting ratings.
const hasDay = (day) => ladder.days.includes(day) || (ladder.starts_empty && day < ladder.days[0]);
// The days with standings on either side of one that has none, the nearer first.
const daysAround = (day) => present([ladder.days.findLast((each) => each < day), ladder.days.find((each) => each > day)])
  .sort((a, b) => Math.abs(minuteOf(a) - minuteOf(day)) - Math.abs(minuteOf(b) - minuteOf(day)));
// A day without a match, and without standings of its own, has those of the last day before it.
const isQuiet = (day) => ladder.has_days_played && day > ladder.days[0] && day < ladder.as_of && !hasDay(day);
const nearestDay = (day) => (hasDay(day) || isQuiet(day) ? day : daysAround(day)[0]);
const tableOf = (day) => (isQuiet(day) ? ladder.days.findLast((each) => each < day) : day);
