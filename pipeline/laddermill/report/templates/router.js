// The address holds the whole view, so links, reloading and Back all work.

const VIEWS = { standings: standingsView, results: resultsView, movers: moversView, seasons: seasonsView, event: eventView,
  player: playerView, compare: compareView, search: searchView };
const TITLE = document.title;
let here = {};

// While the reader's latest request loads, the page says so. If it fails, `box` says why, and the address stays.
let requests = 0;
async function reported(work, box = byId("main")) {
  const turn = ++requests;
  byId("loading").hidden = false;
  try {
    await work();
  } catch (error) {
    const button = (onclick, label) => element("button", { type: "button", onclick }, label);
    const [alert, retry] = [element("p", { role: "alert" }, error.message), button(() => reported(work, box), "Try again")];
    if (turn === requests) box.replaceChildren(card(alert, element("div", { class: "controls" }, retry, button(reload, "Reload"))));
    offerUpdate().then((isOffered) => {
      if (!isOffered) return;
      alert.textContent = "This is gone, since the ladder has been updated.";
      retry.remove();
    });
  }
  if (turn === requests) byId("loading").hidden = true;
}

function reload() {
  remember();
  location.reload();
}

// A tab may stay open for days, so it looks for a new build when the reader comes back to it.
const BETWEEN_LOOKS = 300_000;
let lookedAt = Date.now();
async function offerUpdate() {
  lookedAt = Date.now();
  if (await isOutdated()) byId("updated").hidden = false;
  return !byId("updated").hidden;
}

// Each entry of the history notes how far its lists were opened, and where the reader was in them.
const controls = () => [...byId("main").querySelectorAll("a, button, input, select, summary")];
const tables = () => [...byId("main").querySelectorAll("table")];
function remember(control = document.activeElement) {
  if (byId("main").dataset.address !== location.hash) return;
  const rows = tables().map((each) => each.tBodies[0].rows.length);
  history.replaceState({ scrolled: scrollY, rows, focus: controls().indexOf(control) }, "");
}

// An old address may have a name that is now an alias, or be from when the ladder had one pool.
async function located(asked) {
  const found = [];
  for (const key of ["id", "a", "b", "with"].filter((each) => asked[each])) {
    if (!(await pagesOf(asked[key])).length) asked[key] = new Map(await part("aliases")).get(asked[key]) ?? asked[key];
    found.push(await pagesOf(asked[key]));
  }
  const shared = ladder.pools.filter(({ number }) => found.every((pages) => pages.some(({ pool }) => pool === number)));
  const [oldest] = found.length ? shared.sort((a, b) => a.number - b.number) : [];
  const [first] = ladder.pools.toSorted((a, b) => b.includes - a.includes || b.players - a.players);
  return ladder.pools.find(({ name }) => name === asked.pool) ?? oldest ?? first;
}

let renders = 0;
async function render(isFirst) {
  const [, name, query] = location.hash.match(/^#\/(\w+)\??(.*)/) ?? [];
  const [asked, turn] = [Object.fromEntries(new URLSearchParams(query)), ++renders];
  const pool = await located(asked);
  if (turn !== renders) return; // Another view was asked for while this one loaded.
  const [left, view] = [here, Object.hasOwn(VIEWS, name) ? name : "standings"];
  here = { view, asked, pool };
  const [title, content] = pool ? await VIEWS[view](asked) : ["Standings", card(element("p", {}, "No player is ranked yet."))];
  if (turn !== renders) return;

  const [focused, before] = [document.activeElement.id, history.state];
  const isUnknown = pool && asked.pool && !ladder.pools.some((each) => each.name === asked.pool);
  const notice = isUnknown && element("p", { role: "alert", class: "notice" },
    "There is no pool ", element("bdi", {}, asked.pool), " here. This is ", element("bdi", {}, here.pool.name), ".");
  byId("main").replaceChildren(...present([notice, content]));
  tables().forEach(fit);
  document.title = `${title} · ${TITLE}`;
  const tabs = present(["standings", "results", "movers", ladder.seasons.length > 0 && "seasons"]);
  byId("views").replaceChildren(...tabs.map((tab) =>
    element("a", { href: address(tab, chosenTime()), "aria-current": tab === view && "page" }, tab[0].toUpperCase() + tab.slice(1))));
  const isMixed = ladder.pools.some(({ system }) => system !== here.pool.system);
  byId("about").replaceChildren(...joined(present([`As of ${ladder.as_of}`, counted(ladder.matches, "match", "matches"),
    here.pool && element("span", {}, here.pool.system, isMixed && [" in ", element("bdi", {}, here.pool.name)])]), " · "));
  byId("pool").value = here.pool?.number;
  const isTyping = isFirst ? byId("search").value : focused === "search" && view === "search";
  if (!isTyping) byId("search").value = asked.q ?? "";

  await Promise.all(tables().map((each, index) => each.showUpTo?.(before?.rows[index] ?? 0)));
  if (turn !== renders) return;
  // A control keeps the focus as long as its view stays. Otherwise a screen reader starts at the new heading.
  const stays = left.view === view && left.asked.id === asked.id && left.asked.page === asked.page;
  const control = controls()[before?.focus] ?? (view === "search" ? byId("search") : stays && focused && byId(focused));
  if (!isFirst) (control || byId("main").querySelector("h2"))?.focus({ preventScroll: true });
  if (before || !stays) scrollTo(0, before?.scrolled ?? 0);
  const own = !before && byId("main").querySelector("tr[aria-current]");
  if (own) {
    filled(own, { tabindex: -1 }).focus({ preventScroll: true });
    own.scrollIntoView({ block: "center" });
  }
  byId("main").dataset.address = location.hash;
}

function wireHeader() {
  byId("pool-choice").hidden = ladder.pools.length < 2;
  filled(byId("pool"), {}, ladder.pools.map(({ number, name }) => option(number, name)));
  byId("pool").onchange = async () => {
    const pool = poolNamed(+byId("pool").value);
    const ids = present([here.asked.id, here.asked.a, here.asked.b]);
    const areThere = (await Promise.all(ids.map(pagesOf))).every((pages) => pages.some((page) => page.pool === pool.number));
    go(here.view === "event" ? address("results", { pool: pool.name })
      : areThere ? amended({ pool: pool.name, page: false }) : address("standings", { pool: pool.name }));
  };
  byId("search").oninput = () => {
    const target = address("search", { ...chosenTime(), q: byId("search").value, with: here.view === "search" && here.asked.with });
    if (location.hash.startsWith("#/search")) location.replace(target);
    else go(target);
  };
  byId("finder").onsubmit = (event) => {
    event.preventDefault();
    reported(async () => {
      const other = here.view === "search" && here.asked.with;
      const [best] = await found({ q: byId("search").value, with: other });
      if (best && !best.no_page && byId("search").value) go(targetOf(best, other));
    });
  };
}

// A browser may refuse to store anything, and the choice then lasts for this visit.
function wireTheme() {
  const { style } = document.documentElement;
  try { style.colorScheme = localStorage.getItem("laddermill-theme") ?? ""; } catch {}
  byId("theme").onclick = () => {
    const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    style.colorScheme = isDark ? "light" : "dark";
    try { localStorage.setItem("laddermill-theme", style.colorScheme); } catch {}
  };
}

async function start() {
  if (!ladder) {
    ladder = await part("ladder");
    wireHeader();
    history.scrollRestoration = "manual";
    addEventListener("click", ({ target }) => remember(target.closest?.("a, button") ?? undefined), true);
    addEventListener("scrollend", () => remember());
    addEventListener("resize", () => tables().forEach(fit));
    for (const event of ["visibilitychange", "focus", "hashchange"]) {
      addEventListener(event, () => Date.now() - lookedAt > BETWEEN_LOOKS && offerUpdate());
    }
    addEventListener("hashchange", () => reported(() => render(false)));
  }
  await render(true);
  // The reader may have begun to type while all this loaded.
  if (byId("search").value !== (here.asked.q ?? "")) byId("search").oninput();
}

wireTheme();
byId("finder").onsubmit = (event) => event.preventDefault();
byId("updated").querySelector("button").onclick = reload;
reported(start);
