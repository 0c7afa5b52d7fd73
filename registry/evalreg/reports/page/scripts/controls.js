// The form above the rows. It shows a view, and asks for another through `change`.

/** How many of a column's values its menu lists. An open row links to the others. */
const MAX_VALUES = 500;
const BOUND_SIGNS = { from: "≥", to: "≤" };

const option = (title, value) => new Option(visible(title), value);

function setUpControls(data, change) {
  const form = byId("filters");
  const { show, criterion, order, search, column, value, run, against } = form.elements;
  for (const menu of data.runs.length ? [run, against] : []) {
    menu.append(...data.runs.map(({ name }, place) => option(name, place)));
  }
  criterion.append(...data.criteria.map(({ name }) => option(name, name)));
  column.append(...shortColumns(data.rows).map((name) => option(name, COLUMN + name)));
  criterion.hidden = data.criteria.length < 2;
  column.hidden = column.length < 2;

  const measured = { change: (row) => data.runs.length || row.marks.some((mark) => mark.loss !== null) };
  measured.gain = measured.change;
  for (const key of ["seconds", "tokens"]) measured[key] = (row) => row[key] !== null;
  for (const each of [...order.options]) {
    if (measured[each.value] && !data.rows.some(measured[each.value])) each.remove();
  }

  function listValues() {
    const counts = valueCounts(data.rows, column.value.slice(COLUMN.length)).slice(0, MAX_VALUES);
    const options = counts.map(([text, rows]) => option(`${text || "(empty)"} (${rows})`, text));
    value.replaceChildren(value.options[0], ...options);
    value.selectedIndex = 0;
    value.hidden = !column.value;
  }

  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", ({ target }) => {
    const chosenValue = value.selectedIndex ? value.value : undefined;
    if (target === column) listValues();
    else if (target === value) change({ [column.value]: chosenValue });
    else if (target === criterion) change({ criterion: criterion.value, ...noBounds() });
    else change({ [target.name]: target.value });
  });
  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && event.target !== search) {
      event.preventDefault();
      search.focus();
    }
  });

  return function showView(view, counts) {
    for (const radio of show) {
      const count = counts[radio.value];
      const repeats = (radio.value === "unmet" && !(counts.error && counts.fail))
        || (["lost", "gained"].includes(radio.value) && !data.run && data.runs.every(({ trials }) => trials === 1));
      radio.checked = radio.value === view.show;
      radio.parentElement.hidden = !radio.checked && radio.value !== "all" && (!count || repeats);
      radio.parentElement.lastElementChild.textContent = grouped(count);
    }
    for (const each of order.querySelectorAll("[value=lowest], [value=highest]")) {
      each.disabled = !hasScoreOrder(data, view);
    }
    if (data.runs.length) [run.value, against.value] = pairOf(data, view);
    criterion.value = view.criterion;
    order.value = view.order;
    search.value = view.search;
    const chosen = [...value.options].findLastIndex((each) => each.value === view[column.value]);
    value.selectedIndex = Math.max(chosen, 0);
    byId("chips").replaceChildren(...chips(data, view, change));
  };
}

const noBounds = () => Object.fromEntries(Object.keys(BOUND_SIGNS).map((key) => [key, ""]));

/** Returns a button for each filter that has no control of its own. It drops that filter. */
function chips(data, view, change) {
  const titles = columnFilters(view).map(([name, text]) => (
    [COLUMN + name, `${name} = ${text || "(empty)"}`]
  ));
  for (const [key, sign] of Object.entries(BOUND_SIGNS)) {
    if (view[key]) titles.push([key, `score ${sign} ${view[key]}`]);
  }
  if (view.cause) titles.push(["cause", data.causes[view.cause] ?? "an unknown cause"]);
  if (view.gate) titles.push(["gate", data.gates[view.gate]?.title ?? "an unknown gate"]);
  return titles.map(([key, title]) => (
    button("chip", () => change({ [key]: undefined }), given("bdi", "", title))
  ));
}
