// The address holds the whole view, so links, reloading and Back all work.

const VIEWS = { standings: standingsView, results: resultsView, movers: moversView, seasons: seasonsView, player: playerView, compare: compareView, search: searchView };
const TITLE = document.title;
let here = {};

async function reported(work) {
  try {
    await work();
  } catch (error) {
    byId("main").replaceChildren(card(element("p", { role: "alert" }, error.message)));
  }
}

async function render(isFirst) {
  const [, name, query] = location.hash.match(/^#\/(\w+)\??(.*)/) ?? [];
  const asked = Object.fromEntries(new URLSearchParams(query));
  const [left, view] = [here, Object.hasOwn(VIEWS, name) ? name : "standings"];
  const mine = (here = { view, asked, pool: ladder.pools.find((pool) => pool.name === asked.pool) ?? ladder.pools[0] });
  const [title, content] = here.pool ? await VIEWS[view](asked) : ["Standings", card(element("p", {}, "No player is ranked yet."))];
  if (mine !== here) return; // Another view was asked for while this one loaded.

  const [focused, scrolled] = [document.activeElement.id, history.state?.scrolled];
  byId("main").replaceChildren(content);
  byId("main").dataset.address = location.hash;
  document.title = `${title} · ${TITLE}`;
  const tabs = present(["standings", "results", "movers", ladder.seasons.length > 0 && "seasons"]);
  byId("views").replaceChildren(...tabs.map((tab) =>
    element("a", { href: address(tab), "aria-current": tab === view && "page" }, tab[0].toUpperCase() + tab.slice(1))));
  const isMixed = ladder.pools.some(({ system }) => system !== here.pool.system);
  byId("about").replaceChildren(...joined(present([`As of ${ladder.as_of}`, counted(ladder.matches, "match", "matches"),
    here.pool && element("span", {}, here.pool.system, isMixed && [" in ", element("bdi", {}, here.pool.name)])]), " · "));
  byId("pool").value = here.pool?.number;
  if (focused !== "search" || view !== "search") byId("search").value = asked.q ?? "";

  // A control keeps the focus as long as its view stays. Otherwise a screen reader starts at the new heading.
  const stays = left.view === view && left.asked.id === asked.id && left.asked.page === asked.page;
  const control = view === "search" ? byId("search") : stays && focused && byId(focused);
  if (!isFirst) (control || byId("main").querySelector("h2"))?.focus({ preventScroll: true });
  if (scrolled != null || !stays) scrollTo(0, scrolled ?? 0);
}

function wireHeader() {
  byId("pool-choice").hidden = ladder.pools.length < 2;
  filled(byId("pool"), {}, ladder.pools.map(({ number, name }) => option(number, name)));
  byId("pool").onchange = async () => {
    const pool = poolNamed(+byId("pool").value);
    const ids = present([here.asked.id, here.asked.a, here.asked.b]);
    const areThere = (await Promise.all(ids.map(pagesOf))).every((pages) => pages.some((page) => page.pool === pool.number));
    go(areThere ? amended({ pool: pool.name, page: false }) : address("standings", { pool: pool.name }));
  };
  byId("search").oninput = () => {
    const target = address("search", { q: byId("search").value, with: here.view === "search" && here.asked.with });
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
  byId("theme").onclick = () => {
    const { style } = document.documentElement;
    const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    style.colorScheme = isDark ? "light" : "dark";
  };
}

reported(async () => {
  ladder = await part("ladder");
  wireHeader();
  history.scrollRestoration = "manual";
  addEventListener("click", () => history.replaceState({ scrolled: scrollY }, ""), true);
  addEventListener("hashchange", () => reported(() => render(false)));
  await render(true);
});
