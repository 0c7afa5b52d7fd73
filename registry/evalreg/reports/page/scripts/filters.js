// Which rows a view holds, and in what order.

// Only a run beside others can lack a row, which is then `absent`.
// Only a calibration has a `false-pass`: a row that passed, and is labelled `fail`.
const WORST_FIRST = ["false-pass", "error", "fail", "pass", "skipped", "absent"];
const SEVERITY = Object.fromEntries(WORST_FIRST.map((outcome, rank) => [outcome, rank]));
const bySeverity = (a, b) => SEVERITY[a.outcome] - SEVERITY[b.outcome];
const isUnmet = (each) => each.outcome === "error" || each.outcome === "fail";

const hasOutcome = (outcome) => (match) => match.outcome === outcome;
/** On one criterion, a row counts under the outcome of any of its trials, as in the summary. */
const hasTrial = (outcome) => (match) => (
  match.criterion ? match.marks[0].outcomes.includes(outcome) : match.outcome === outcome
);
const hasFlag = (flag) => (match) => match.marks.some((mark) => mark.flags.includes(flag));

const SHOWS = {
  all: () => true,
  unmet: isUnmet,
  "false-pass": hasOutcome("false-pass"),
  error: hasOutcome("error"),
  fail: hasTrial("fail"),
  pass: hasOutcome("pass"),
  skipped: hasTrial("skipped"),
  absent: hasOutcome("absent"),
  broke: hasFlag("broke"),
  fixed: hasFlag("fixed"),
  lost: hasFlag("lost"),
  gained: hasFlag("gained"),
  worse: (match) => match.loss > 0,
  flaky: hasFlag("flaky"),
  differs: hasFlag("differs"),
};

const SCORE_BOUNDS = {
  from: (score, bound) => score >= bound,
  to: (score, bound) => score <= bound,
};

/** Orders by a number, largest first. A match that lacks the number comes last. */
const descending = (key, sign = 1) => (a, b) => (
  (a[key] === null) - (b[key] === null) || sign * (b[key] - a[key])
);
const byBadness = descending("badness");

const ORDERS = {
  worst: (a, b) => bySeverity(a, b) || b.faults - a.faults || byBadness(a, b),
  dataset: () => 0,
  lowest: descending("score", -1),
  highest: descending("score"),
  change: descending("loss"),
  gain: descending("loss", -1),
  seconds: descending("seconds"),
  tokens: descending("tokens"),
};

/** Whether a view's scores have an order. Those of criteria on different scales have none. */
const hasScoreOrder = (data, view) => Boolean(view.criterion) || data.has_one_scale;

/** Returns a row as one criterion sees it, or as all of them do, by its worst mark. */
function matchOf(row, criterion, direction) {
  const marks = criterion ? row.marks.filter((mark) => mark.name === criterion) : row.marks;
  let [outcome, faults, loss, score] = [undefined, 0, null, null];
  for (const mark of marks) {
    if (!outcome || SEVERITY[mark.outcome] < SEVERITY[outcome]) outcome = mark.outcome;
    if (mark.loss !== null) loss = Math.max(loss ?? -Infinity, mark.loss);
    const isWorst = mark.score !== null && (score === null || direction * (mark.score - score) < 0);
    if (isWorst && direction !== null) score = mark.score;
    faults += isUnmet(mark);
  }
  // The better its score, the worse a false pass is.
  const badness = score === null ? null : (outcome === "false-pass" ? 1 : -1) * direction * score;
  const { seconds, tokens } = row;
  return { row, marks, outcome, faults, score, badness, loss, seconds, tokens, criterion };
}

/** Returns what values that differ only in case or spaces have in common, as `--where` does. */
const comparable = (text) => text.toUpperCase().trim().replace(/\s+/g, " ");

/** Whether a row has a value in a column, as datasets/where.py decides it. */
function hasValue(row, column, value) {
  if (column === "id") return [row.id, row.id.replace(`#${valueIn(row, "turn")}`, "")].includes(value);
  const own = valueIn(row, column);
  const isNumber = row.inputs.some((field) => field.name === column && field.is_json);
  const spellings = own.trim() ? [own, isNumber ? own.replace(/\.0$/, "") : own] : ["", "(none)"];
  return spellings.map(comparable).includes(comparable(value));
}

/** Returns a test for each filter of a view, except `show`. */
function testsOf(data, view) {
  const tests = [(match) => match.outcome];
  for (const [column, value] of columnFilters(view)) {
    tests.push(({ row }) => hasValue(row, column, value));
  }
  const bounds = Object.entries(SCORE_BOUNDS).filter(([key]) => view[key]);
  const isWithin = ({ name, score }) => (
    score !== null
    && (!view.criterion || name === view.criterion)
    && bounds.every(([key, holds]) => holds(score, Number(view[key])))
  );
  if (bounds.length) tests.push(({ row }) => row.trials.flatMap(resultsOf).some(isWithin));
  if (view.cause) tests.push(({ row }) => row.causes.includes(Number(view.cause)));
  if (view.gate) {
    const against = new Set(data.gates[view.gate]?.rows);
    tests.push(({ row }) => against.has(row.number));
  }
  for (const word of view.search.toLowerCase().split(/\s+/).filter(Boolean)) {
    tests.push(({ row }) => searchText(row).includes(word));
  }
  return tests;
}

/** Returns the view's matches in order, and how many each choice of `show` would give. */
function select(data, view) {
  if (data.runs.length) compareRuns(data, pairOf(data, view));
  const scored = data.criteria.find((each) => each.name === view.criterion) ?? data.criteria[0];
  const direction = scored && hasScoreOrder(data, view) ? scored.direction : null;
  const tests = testsOf(data, view);
  const found = data.rows
    .map((row) => matchOf(row, view.criterion, direction))
    .filter((match) => tests.every((test) => test(match)));
  const counts = Object.entries(SHOWS).map(([show, test]) => [show, found.filter(test).length]);
  const matches = found.filter(SHOWS[view.show]).sort(ORDERS[view.order]);
  return { matches, counts: Object.fromEntries(counts) };
}
