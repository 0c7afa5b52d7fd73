// Saving the rows of a view: as the dataset that `report --format rows` gives, or as CSV to read.

/** The words of `--where` for a choice of `show`. */
const WHERE = {
  all: [], unmet: ["failed", "errored"], error: ["errored"], fail: ["failed"],
  broke: ["broke"], fixed: ["fixed"], flaky: ["flaky"],
};
/** The kinds of rows that hold all those of a choice of `show`. run_rows.py says which it lacks. */
const KINDS = {
  unmet: ["error", "fail"], error: ["error"], fail: ["error", "fail"],
  broke: ["broke"], fixed: ["fixed"], flaky: ["flaky"],
};

const shellWord = (text) => (/^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

/** Returns a sentence if the run may have rows of this view that the page has not. */
function lackOf(data, view) {
  const gate = data.gates[view.gate];
  if (gate?.rows.length < gate?.total) {
    return `The page has ${grouped(gate.rows.length)} of the ${grouped(gate.total)} rows that count against this gate.`;
  }
  const isLacking = ([name, kind]) => (
    [name, ""].includes(view.criterion) && KINDS[view.cause ? "error" : view.show].includes(kind)
  );
  const isWhole = gate || !data.lacks
    || (data.run && (view.cause || KINDS[view.show]) && !data.lacks.some(isLacking));
  return isWhole ? "" : "The run may have more such rows than this page.";
}

/** Whether `--where` can spell a column's filter. A long name or value is cut in the page. */
const isSpellable = ([name, value]) => !/=|…$/.test(name) && !value.endsWith("…");

/** Returns the command that gives all of a view's rows, and the filters that it cannot apply. */
function commandFor(data, view) {
  const [subject, base] = data.runs.length ? pairOf(data, view).map((each) => data.runs[each]) : [];
  const run = subject ?? data.run;
  let words = WHERE[view.show] ?? [];
  // A row that failed on one criterion, or in one trial, is `errored` if another had an error.
  const isLoose = view.show === "fail" && view.criterion && (data.criteria.length > 1 || run.trials > 1);
  const unapplied = Object.entries({
    [`“${byId("filters").querySelector("input:checked").nextSibling.data.trim()}”`]: !WHERE[view.show],
    "one criterion": isLoose || (view.criterion && data.criteria.length > 1 && (words.length || subject)),
    "a gate": view.gate,
    "a cause": view.cause,
    "a range of scores": view.from || view.to,
    "a search": view.search.trim(),
    "that column": !columnFilters(view).every(isSpellable),
  }).filter(([, isUsed]) => isUsed).map(([name]) => name);
  if (isLoose || (!words.length && data.gates[view.gate]?.is_unmet)) words = WHERE.unmet;
  if (view.cause && view.show === "all") words = WHERE.error;
  const baseline = ["broke", "fixed"].includes(view.show) && (base?.path ?? run.baseline);
  const conditions = [...words, ...columnFilters(view).filter(isSpellable).map((each) => each.join("="))];
  const options = conditions.map((each) => ` --where ${shellWord(each)}`).join("");
  const against = baseline ? ` --baseline ${shellWord(baseline)}` : "";
  const command = `evalreg report ${shellWord(run.path)}${against}${options} --format rows`;
  return { command, unapplied, rows: subject ? `the matching rows of ${visible(subject.name)}` : "these rows" };
}

/** Offers the view as a dataset if the page has all of it whole, and the command if not. */
function showExports(data, view, matches) {
  const canSave = data.run && !lackOf(data, view) && matches.every(({ row }) => row.saved);
  const hasRows = view.show !== "absent" && (matches.length || lackOf(data, view));
  const needsCommand = !canSave && (data.run || data.runs.length) && hasRows;
  byId("exports").hidden = !matches.length;
  byId("exports").querySelector("[value=jsonl]").hidden = !canSave;
  byId("command").hidden = !needsCommand;
  if (!needsCommand) return;
  const { command, unapplied, rows } = commandFor(data, view);
  const others = unapplied.length ? `, and others too, since --where has no form for ${unapplied.join(" or ")}` : "";
  byId("command").replaceChildren(`To save ${rows} as a dataset${others}: `, element("code", "", command));
}

/** Returns a line's columns as the dataset had them, with the answer as `response`. */
function exportedFields(row, trial) {
  const answer = trial.answer ? [{ ...trial.answer, name: "response" }] : [];
  const fields = [...row.inputs, ...trial.fields, ...answer];
  return [...new Map(fields.map((field) => [field.name, field])).values()];
}

/** Returns what the run adds to a line. */
function exportedGrades(row, trial, index) {
  const results = resultsOf(trial).map(({ name, outcome, score, reason, error }) => (
    [name, { outcome, score, reason, error }]
  ));
  return {
    row: row.number,
    id: row.id,
    ...(row.trials.length > 1 && { trial: index + 1 }),
    ...(row.cut && { cut: true }),
    results: Object.fromEntries(results),
  };
}

function exportedLines(rows) {
  return rows.flatMap((row) => row.trials.map((trial, index) => (
    { fields: exportedFields(row, trial), grades: exportedGrades(row, trial, index) }
  )));
}

function asJsonl(rows) {
  return rows.toSorted((a, b) => a.number - b.number).map((row) => `${row.saved}\n`);
}

function asCsv(rows, note) {
  const lines = exportedLines(rows).map(({ fields, grades: { results, ...about } }) => {
    const cells = new Map(Object.entries(about).map(([key, value]) => [`evalreg.${key}`, value]));
    for (const { name, text, is_json, turns } of fields) {
      const said = turns?.map((turn) => [turn.role, turn.name, turn.text].filter(Boolean).join(" "));
      cells.set(name, is_json && text === "null" ? "" : text || said?.join("\n"));
    }
    for (const [name, result] of Object.entries(results)) {
      for (const [key, value] of Object.entries(result)) cells.set(`${name}.${key}`, value);
    }
    return cells;
  });
  lines[0]?.set("evalreg.note", note);
  const header = [...new Set(lines.flatMap((cells) => [...cells.keys()]))];
  const table = [header, ...lines.map((cells) => header.map((name) => cells.get(name)))];
  // Without the byte order mark, Excel reads UTF-8 as a legacy encoding.
  return ["\ufeff", ...table.map((cells) => `${cells.map(csvCell).join(",")}\r\n`)];
}

// A spreadsheet may split a line at a semicolon or a tab, or break a cell at a new line, whatever
// the quotes say. So a formula is disarmed wherever a cell could start.
const FORMULA_START = /(^(?=[\t\r])|(?:^|[;\t\r\n])(?=(?:"|[^\S\t\r\n])*[=+\-@＝＋－＠]))/g;
const PLAIN_NUMBER = /^-?\d+(\.\d+)?(e[+-]?\d+)?$/i;

function csvCell(value) {
  const text = String(value ?? "");
  const safe = PLAIN_NUMBER.test(text) ? text : text.replace(FORMULA_START, "$1'");
  return `"${safe.replaceAll('"', '""')}"`;
}

const EXPORTS = { jsonl: asJsonl, csv: asCsv };

function download(data, view, matches, format) {
  const rows = matches.map(({ row }) => row);
  const note = `This file is for reading, and is no dataset. ${lackOf(data, view)}`.trim();
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(EXPORTS[format](rows, note)));
  link.download = `rows.${format}`;
  link.click();
  setTimeout(URL.revokeObjectURL, 60_000, link.href);
}
