// The rows that the page holds. model.py describes them.

/** A column whose values are no longer than this, on one line, can be filtered on. */
const SHORT = 120;
const isShort = (text) => text.length <= SHORT && !text.includes("\n");

function readData() {
  const data = JSON.parse(byId("data").textContent);
  const named = ([name, outcomes, score, figure, loss, change, flags]) => (
    { name, outcome: outcomes[0], outcomes, score, figure, loss, change, flags }
  );
  data.rows.sort((a, b) => a.number - b.number);
  for (const row of data.rows) {
    for (const each of [row, ...row.sides]) each.marks = each.marks.map(named);
    // The sides that the view is about, and that it is compared with.
    [row.subject, row.base] = [row.sides.length - 1, 0];
    row.trials = row.sides.at(-1).trials;
  }
  return data;
}

/** A trial's results. They stay lists until they are needed, so that the page opens sooner. */
function resultsOf(trial) {
  return trial.results.map(([name, outcome, score, figure, reason, error, cause, usage]) => (
    { name, outcome, score, figure, reason, error, cause, usage }
  ));
}

function valueIn(row, column) {
  if (Object.hasOwn(row.slices, column)) return row.slices[column];
  const field = row.inputs.find((each) => each.name === column);
  return !field || (field.is_json && field.text === "null") ? "" : field.text;
}

/** Returns all of a row's text in lower case, for the search. */
function searchText(row) {
  if (row.searchText === undefined) {
    const trials = row.sides.flatMap((side) => side.trials);
    const fields = [...row.inputs, ...trials.flatMap((trial) => [trial.answer, ...trial.fields])];
    const texts = [row.id];
    for (const field of fields.filter(Boolean)) {
      texts.push(field.text);
      for (const turn of field.turns ?? []) texts.push(turn.text);
    }
    for (const result of trials.flatMap(resultsOf)) texts.push(result.reason, result.error);
    row.searchText = texts.join("\n").toLowerCase();
  }
  return row.searchText;
}

/** Prepares the search in short steps, so that neither opening nor the first key waits for it. */
function prepareSearch(rows, from = 0) {
  const STEP = 500;
  rows.slice(from, from + STEP).forEach(searchText);
  if (from + STEP < rows.length) setTimeout(prepareSearch, 0, rows, from + STEP);
}

function shortColumns(rows) {
  const names = new Set();
  for (const row of rows) {
    for (const field of row.inputs) if (isShort(field.text) && !field.turns) names.add(field.name);
  }
  return [...names];
}

/** Returns a column's short values with their counts, the commonest first. */
function valueCounts(rows, column) {
  const counts = new Map();
  for (const value of rows.map((row) => valueIn(row, column)).filter(isShort)) {
    counts.set(value, (counts.get(value) ?? 0) + 1);
  }
  return [...counts].sort((a, b) => b[1] - a[1]);
}
