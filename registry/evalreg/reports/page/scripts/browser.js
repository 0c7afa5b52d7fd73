// The row browser: it keeps the address, the controls and the list in step.

const PAGE_SIZE = 50;

function browse(data) {
  const list = byId("list");
  const showControls = setUpControls(data, change);
  let view;
  let matches;
  /** Whether the last change was a key in the search box. Back undoes the words all at once. */
  let typing = false;

  function draw(wanted) {
    view = { ...wanted };
    if (!Object.hasOwn(SHOWS, view.show)) view.show = DEFAULT_VIEW.show;
    if (!Object.hasOwn(ORDERS, view.order)) view.order = DEFAULT_VIEW.order;
    const selected = select(data, view);
    matches = selected.matches;
    const position = matches.findIndex((match) => String(match.row.number) === view.row);
    const pages = Math.max(Math.ceil(matches.length / PAGE_SIZE), 1);
    const asked = position < 0 ? parseInt(view.page) || 1 : Math.floor(position / PAGE_SIZE) + 1;
    const page = Math.min(Math.max(asked, 1), pages);
    const shown = matches.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE);
    view.page = String(page);

    showControls(view, selected.counts);
    list.replaceChildren(...shown.map((match) => rowLine(match, data, view)));
    byId("showing").textContent = [
      view.row && position < 0 ? `Row ${view.row} is not among these rows.` : "",
      extent(matches, (page - 1) * PAGE_SIZE, shown.length),
      lackOf(data, view),
    ].join(" ").trim();
    byId("previous").hidden = page === 1;
    byId("next").hidden = page === pages;
    showExports(data, view, matches);
  }

  /** Shows a view, and brings its row or else the top of the list into sight. */
  function visit(wanted) {
    typing = false;
    draw(wanted);
    const line = [...list.children].find((each) => each.dataset.row === view.row);
    if (!line) return goTo(byId("rows"));
    line.fill();
    line.open = true;
    line.firstChild.focus({ preventScroll: true });
    line.scrollIntoView();
  }

  function change(changes) {
    const stillTyping = typing && "search" in changes;
    typing = "search" in changes;
    draw(refined(view, changes));
    history[stillTyping ? "replaceState" : "pushState"](null, "", addressOf(view));
  }

  function follow(address) {
    if (address !== location.hash) history.pushState(null, "", address);
    visit(viewIn(address));
  }

  function readAddress() {
    if (location.hash.includes("=")) visit(viewIn(location.hash));
    else draw(DEFAULT_VIEW);
  }

  document.addEventListener("click", (event) => {
    const address = event.target.closest("a")?.getAttribute("href");
    const inNewTab = event.ctrlKey || event.metaKey || event.shiftKey;
    if (address?.startsWith("#") && address.includes("=") && !inNewTab) {
      event.preventDefault();
      follow(address);
    }
  });
  list.addEventListener("click", ({ target }) => {
    const line = target.closest(".row > summary")?.parentElement;
    if (!line) return;
    line.fill();
    if (!line.open) view.row = line.dataset.row;
    else if (view.row === line.dataset.row) view.row = "";
    history.replaceState(null, "", addressOf(view));
  });
  for (const [id, step] of [["previous", -1], ["next", 1]]) {
    byId(id).addEventListener("click", () => {
      follow(addressOf(refined(view, { page: String(Number(view.page) + step) })));
    });
  }
  for (const each of byId("exports").querySelectorAll("button")) {
    each.addEventListener("click", () => download(data, view, matches, each.value));
  }
  addEventListener("popstate", readAddress);
  readAddress();
  setTimeout(prepareSearch, 0, data.rows);
}

function extent(matches, from, shown) {
  if (!matches.length) return "No row matches.";
  const cut = matches.filter(({ row }) => row.cut).length;
  const [first, last, total] = [from + 1, from + shown, matches.length].map(grouped);
  const range = `Rows ${first} to ${last} of ${total}.`;
  return cut ? `${range} Long texts are cut in ${grouped(cut)} of them.` : range;
}

if (byId("data")) browse(readData());
