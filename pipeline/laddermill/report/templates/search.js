// Finding a player in any pool, ranked or not, however their name is typed.

// These letters are no plain letter with a mark on it, so normalising does not reach them.
const LETTERS = { ø: "o", đ: "d", ð: "d", ł: "l", ß: "ss", æ: "ae", œ: "oe", þ: "th", ı: "i", ħ: "h", ς: "σ" };
const searchable = (text) =>
  text.normalize("NFKD").toLowerCase().replace(/[øđðłßæœþıħς]/g, (letter) => LETTERS[letter]).replace(/[\p{M}\p{Cf}\p{P}\p{Z}´`ʼʻ]/gu, "");
let everyone;

async function found({ q: typed = "", with: other }) {
  const columns = await part("search");
  everyone ??= rowsOf(columns, columns.id.length).map((row) => Object.assign(row, { key: searchable(row.name) }));
  const [whole, words] = [searchable(typed), typed.split(/\s+/).map(searchable)];
  const fits = whole ? (row) => words.every((word) => row.key.includes(word)) : (row) => row.name.includes(typed.trim());
  const closeness = (row) => (row.key === whole ? 0 : row.key.startsWith(whole) ? 2 : 4) + (row.pool !== here.pool.number);
  const isOpen = (row) => !other || (row.pool === here.pool.number && row.id !== other && !row.no_page);
  return everyone.filter((row) => fits(row) && isOpen(row)).sort((a, b) => closeness(a) - closeness(b));
}

const targetOf = (row, other) =>
  (other ? address("compare", { a: other, b: row.id }) : address("player", { id: row.id, ...inPool(row.pool), ...chosenTime() }));

// These rows with the figures of a past table. Whoever is not in it has no rating.
async function asThen(rows, name) {
  const pools = [...new Set(rows.map((row) => row.pool))];
  const tables = new Map(await Promise.all(pools.map(async (pool) =>
    [pool, new Map((await standingsOf(name, 0, Infinity, pool)).map((row) => [row.id, row]))])));
  return rows.map(({ id, name, pool, no_page }) => {
    const then = tables.get(pool).get(id);
    return { id, name, pool, no_page, rank: then?.rank, provisional: then?.provisional, rating: then && coarse(then.rating) };
  });
}

async function searchView(asked) {
  const { season, name: tableName } = timeOf(asked);
  const isPast = tableName !== ladder.as_of;
  const rows = isPast ? await asThen(await found(asked), tableName) : await found(asked);
  const [other] = asked.with ? await pagesOf(asked.with) : [];
  const title = other ? ["Compare ", element("bdi", {}, other.name), " with…"] : "Find a player";
  const name = (row) => element("bdi", {}, row.name);
  return ["Find a player", card(heading(title),
    element("div", { role: "status" }, note(`${count(rows.length)} found.`, isPast && `Ratings and ranks are those of ${season ? seasonTitle(season) : tableName}.`, !asked.q && "Type a name in the search box.",
      ladder.left_out.players > 0 && `${FOR_SIZE} leaves out ${counted(ladder.left_out.players, "player")}.`)),
    rows.length > 0 && table("Players found", [
      ["name", "Player", (row) => (row.no_page ? [name(row), element("div", { class: "quiet" }, "There is no room for their page here.")] : link(targetOf(row, asked.with), name(row)))],
      ladder.pools.length > 1 && ["pool left wraps", "Pool", (row) => poolNamed(row.pool).name],
      ["rating", "Rating", (row) => row.rating != null && ratingOf(row, row.rating, poolNamed(row.pool))],
      ["standing left wraps", "Standing", (row) => (row.rank == null ? "Not listed then" : standing(row))]], rows))];
}
