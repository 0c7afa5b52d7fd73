// An open row: what each run answered and how that was graded, side by side, and then the inputs.

const FIELD_TITLES = { output_items: "Steps before the answer" };
const PAST = { pass: "A trial that passed", fail: "A trial that failed", error: "A trial with an error" };

const outcomeOf = (trial, criterion) => (
  resultsOf(trial).filter((each) => !criterion || each.name === criterion).sort(bySeverity)[0]
    ?.outcome ?? "skipped"
);

/** Returns the first trial with the first of these outcomes that any has. */
function firstTrialWith(outcomes, trials, criterion) {
  const withOutcome = (outcome) => trials.find((trial) => outcomeOf(trial, criterion) === outcome);
  return outcomes.map(withOutcome).find(Boolean) ?? trials[0];
}

/** Returns how many trials passed, and how many were not skipped. */
function passesOf(trials, criterion) {
  const outcomes = trials.map((trial) => outcomeOf(trial, criterion));
  const tried = outcomes.filter((each) => each !== "skipped");
  return [tried.filter((each) => each === "pass").length, tried.length];
}

/** Returns a trial that went as the row did: it passes if at least half of its trials do. */
function typicalTrial(trials, criterion) {
  const [passed, tried] = passesOf(trials, criterion);
  return firstTrialWith(2 * passed >= tried ? ["pass"] : ["fail", "error"], trials, criterion);
}

/** Returns the criterion for which a row is in a view, or else the one that says most about it. */
function criterionOf(row, view) {
  const flagged = (flag) => row.marks.find((mark) => mark.flags.includes(flag))?.name;
  return view.criterion || [view.show, "broke", "fixed", "differs"].map(flagged).find(Boolean);
}

function rowDetail(row, data, view) {
  const criterion = criterionOf(row, view);
  const trials = trialsView(row, view);
  const views = [(row.sides.length > 1 || !trials) && sidesView(row, criterion), trials];
  // An error or a flaky trial may not be the typical one, and is what these views are for.
  const isAboutTrials = view.cause || ["flaky", "error"].includes(view.show);
  return element(
    "div", "detail",
    row.cut && element("p", "notes error", cutNote(row, data)),
    isAboutTrials ? views.toReversed() : views,
    inputsView(row, view),
  );
}

function cutNote(row, data) {
  const start = "Long texts of this row are cut to keep the page small.";
  const run = data.runs[row.trials.length ? row.subject : row.sides.findIndex(isThere)] ?? data.run;
  if (!run) return `${start} They are whole on line ${row.line} of ${data.files} in ${data.folder}.`;
  const command = `evalreg report ${shellWord(run.path)} --where ${shellWord(`id=${row.id}`)}`;
  return [`${start} To see it whole: `, element("code", "", command)];
}

const isThere = (side) => side.trials.length > 0;

/** Shows a column for each run, at its typical trial. A lone run starts at its worst. */
function sidesView(row, criterion) {
  const isAlone = row.sides.length === 1;
  const columns = row.sides.map(({ label, trials }) => ({
    label: !isAlone && label,
    trials,
    chosen: isAlone ? firstTrialWith(WORST_FIRST, trials, criterion) : typicalTrial(trials, criterion),
  }));
  return columnsView(columns, row.base, row.subject, criterion);
}

/** Shows a passing trial beside one that did not pass, if the row has both. */
function trialsView(row, view) {
  const isMixed = (mark) => isUnmet(mark) && mark.outcomes.includes("pass");
  const mixed = row.marks.filter((mark) => isMixed(mark) && [mark.name, ""].includes(view.criterion));
  const isFlaky = (mark) => mark.flags.includes("flaky");
  const mark = view.show === "flaky" ? mixed.find(isFlaky) : mixed.sort(bySeverity)[0];
  if (!mark || row.marks.some((each) => bySeverity(each, mark) < 0 && view.show === "error")) {
    return null;
  }
  const unmet = view.show === "flaky" ? "fail" : mark.outcome;
  const whose = row.sides.length > 1 ? `${row.sides[row.subject].label} · ` : "";
  const columns = ["pass", unmet].map((outcome) => ({
    label: `${whose}${PAST[outcome]} on ${mark.name}`,
    trials: row.trials,
    chosen: firstTrialWith([outcome], row.trials, mark.name),
  }));
  return columnsView(columns, 1, 0, mark.name);
}

/** Shows trials in columns, with what differs from column `base` marked, and in that one from `subject`. */
function columnsView(columns, base, subject, criterion) {
  const box = element("div", "sides");

  function draw() {
    box.replaceChildren(...columns.map((column, index) => {
      const [other, tag] = index === base ? [subject, "del"] : [base, "ins"];
      const contrast = other !== index && columns[other].chosen;
      const choose = (trial) => {
        column.chosen = trial;
        draw();
        box.children[index].querySelector("[aria-pressed=true]").focus();
      };
      return element(
        "div", "side",
        column.label && given("h3", "", column.label),
        column.trials.length > 1 && trialButtons(column.trials, column.chosen, criterion, choose),
        column.chosen
          ? trialView(column.chosen, contrast ? { trial: contrast, tag } : null)
          : element("p", "aside", "This run lacks the row."),
      );
    }));
  }
  draw();
  return box;
}

function trialButtons(trials, chosen, criterion, choose) {
  return element("p", "trials", element("span", "aside", "Trial"), trials.map((trial, index) => {
    const outcome = outcomeOf(trial, criterion);
    const made = button(`tag signed ${outcome}`, () => choose(trial), String(index + 1));
    made.setAttribute("aria-pressed", trial === chosen);
    made.setAttribute("aria-label", `Trial ${index + 1}: ${outcome}`);
    return made;
  }));
}

/** Shows one trial. With `other`, what differs from `other.trial` is marked with `other.tag`. */
function trialView(trial, other) {
  const contrast = (field) => field && { field, tag: other.tag };
  const otherResults = other ? resultsOf(other.trial) : [];
  const results = resultsOf(trial).map((result) => {
    const reason = otherResults.find((each) => each.name === result.name)?.reason;
    return resultView(result, contrast(reason && { text: reason }));
  });
  return [
    element("h4", "", "Answer", trial.usage && element("span", "usage", trial.usage)),
    element("div", "answer", trial.answer
      ? fieldView(trial.answer, contrast(other?.trial.answer))
      : element("p", "aside", trial.no_answer)),
    element("ul", "results", results),
    trial.fields.map((field) => [
      given("h4", "", FIELD_TITLES[field.name] ?? field.name),
      fieldView(field, contrast(other?.trial.fields.find((each) => each.name === field.name))),
    ]),
  ];
}

function resultView(result, contrast) {
  const { name, outcome, score, figure, reason, error, cause, usage } = result;
  return element(
    "li", outcome,
    element(
      "p", "",
      badge(outcome),
      given("b", "", name),
      score !== null && figure,
      usage && element("span", "aside", `judge: ${usage}`),
    ),
    reason && fieldView({ text: reason }, contrast),
    error && given("p", "cause", cause || error),
    error && cause && textBox("code traceback", error),
  );
}

/** Shows the row's columns. A short value is a link to the rows that share it. */
function inputsView(row, view) {
  const isPlain = (field) => field.text && isShort(field.text) && !field.turns;
  const filterLink = ({ name, text }) => Object.assign(given("a", "", text), {
    href: addressOf(refined(view, { [COLUMN + name]: valueIn(row, name) })),
    title: "Show only rows with this value",
  });
  const hasId = row.inputs.some((field) => field.name === "id");
  const entries = row.inputs.map((field) => element(
    "div", isPlain(field) ? "" : "wide",
    given("dt", "", field.name),
    element("dd", "", isPlain(field) ? filterLink(field) : fieldView(field)),
  ));
  if (!hasId) entries.push(element("div", "", element("dt", "", "id"), given("dd", "", row.id)));
  return element("dl", "inputs", entries);
}
