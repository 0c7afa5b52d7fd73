"use strict";

// Text from the run only ever becomes text nodes: the page's policy refuses markup from strings.

const PAGE_SIZE = 50;
const TAGS_IN_LINE = 4;
const SEVERITY = { error: 0, fail: 1, pass: 2 };

const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

function readRows() {
  return JSON.parse(byId("data").textContent).map((row) => ({
    ...row,
    results: row.results.map(([name, outcome, score, figure, reason, error, before]) => (
      { name, outcome, score, figure, reason, error, before }
    )),
  }));
}

function searchable(row) {
  row.text ??= [
    row.id,
    row.answer,
    ...row.columns.map(([, text]) => text),
    ...row.results.flatMap((result) => [result.reason, result.error]),
  ].join("\n").toLowerCase();
  return row.text;
}

/** A row as one criterion sees it, or as all of them do. */
function viewOf(row, criterion) {
  const results = row.results.filter((result) => !criterion || result.name === criterion);
  return {
    row,
    results: results.sort((a, b) => SEVERITY[a.outcome] - SEVERITY[b.outcome]),
    outcome: results[0]?.outcome,
    faults: results.filter((result) => result.outcome !== "pass").length,
    flipped: results.some((result) => result.before),
  };
}

const OUTCOMES = {
  all: () => true,
  error: (view) => view.outcome === "error",
  fail: (view) => view.outcome === "fail",
  pass: (view) => view.outcome === "pass",
  flip: (view) => view.flipped,
};

const byScore = (sign) => (a, b) => {
  const [first, second] = [a.results[0].score, b.results[0].score];
  return (first === null) - (second === null) || sign * (first - second);
};

const ORDERS = {
  worst: (a, b) => SEVERITY[a.outcome] - SEVERITY[b.outcome] || b.faults - a.faults,
  dataset: () => 0,
  lowest: byScore(1),
  highest: byScore(-1),
};

function tag(result) {
  const figure = result.outcome === "error" ? "error" : result.figure;
  return element("span", `tag ${result.outcome}`, `${result.name} `, element("b", "", figure));
}

function rowLine({ row, results, outcome }) {
  const rest = results.length - TAGS_IN_LINE;
  const preview = (className, text) => element("span", className, text.slice(0, 300));
  const line = element("details", "", element(
    "summary", "",
    element("span", "aside", String(row.number)),
    element("span", `badge ${outcome}`, outcome),
    element("span", "texts", preview("", row.columns[0]?.[1] || row.id), preview("aside", row.answer)),
    element("span", "tags", ...results.slice(0, TAGS_IN_LINE).map(tag), rest > 0 && element("span", "tag", `+${rest}`)),
  ));
  line.addEventListener("toggle", () => line.append(rowDetail(row)), { once: true });
  return line;
}

function rowDetail(row) {
  const fields = [["id", row.id], ...row.columns, ["answer", row.answer]].flatMap(([name, text]) => [
    element("dt", "", name),
    element("dd", text ? "" : "aside", text || "(empty)"),
  ]);
  const results = viewOf(row, "").results.map((result) => element(
    "li", "",
    element("span", `badge ${result.outcome}`, result.outcome),
    element("b", "", result.name),
    result.score !== null && element("span", "", result.figure),
    result.before && element("span", "aside", `baseline: ${result.before}`),
    result.reason && element("p", "", result.reason),
    result.error && element("pre", "", result.error),
  ));
  return element("div", "detail", element("dl", "", ...fields), element("ul", "", ...results));
}

function browse(rows, form) {
  const { outcome, criterion, order, search } = form.elements;
  const list = byId("list");
  let matches = [];

  function showMore() {
    const from = list.children.length;
    list.append(...matches.slice(from, from + PAGE_SIZE).map(rowLine));
    const [shown, total] = [list.children.length, matches.length];
    byId("showing").textContent = total
      ? `Showing ${shown.toLocaleString("en")} of ${total.toLocaleString("en")}`
      : "No row matches";
    byId("more").hidden = shown === total;
    return list.children[from];
  }

  function filter() {
    // Scores of different criteria have no common order.
    for (const option of [...order.options].slice(2)) option.disabled = !criterion.value;
    if (order.selectedOptions[0].disabled) order.value = "worst";
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const views = rows
      .filter((row) => words.every((word) => searchable(row).includes(word)))
      .map((row) => viewOf(row, criterion.value))
      .filter((view) => view.outcome);
    for (const radio of outcome) {
      const total = views.filter(OUTCOMES[radio.value]).length;
      radio.parentElement.lastElementChild.textContent = total.toLocaleString("en");
    }
    matches = views.filter(OUTCOMES[outcome.value]).sort(ORDERS[order.value]);
    list.replaceChildren();
    showMore();
  }

  for (const name of new Set(rows.flatMap((row) => row.results.map((result) => result.name)))) {
    criterion.append(new Option(name, name));
  }
  for (const link of document.querySelectorAll("a[data-criterion]")) {
    link.addEventListener("click", () => {
      search.value = "";
      criterion.value = link.dataset.criterion;
      outcome.value = link.dataset.outcome;
      filter();
    });
  }
  form.addEventListener("input", filter);
  form.addEventListener("submit", (event) => event.preventDefault());
  byId("more").addEventListener("click", () => showMore().firstChild.focus());
  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && event.target !== search) {
      event.preventDefault();
      search.focus();
    }
  });
  filter();
}

byId("theme").addEventListener("click", () => {
  const { dataset } = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  dataset.theme = (dataset.theme ?? system) === "dark" ? "light" : "dark";
});

if (byId("filters")) browse(readRows(), byId("filters"));
