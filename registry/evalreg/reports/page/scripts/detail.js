// An open row: what each run answered and how that was graded, side by side, and then the inputs.

const FIELD_TITLES = { output_items: "Steps before the answer" };

const outcomeOf = (trial, criterion) => (
  resultsOf(trial).filter((each) => !criterion || each.name === criterion).sort(bySeverity)[0]
    ?.outcome ?? "skipped"
);

/** Returns the first trial with the first of these outcomes that any has. */
function firstTrialWith(outcomes, trials, criterion) {
  const withOutcome = (outcome) => trials.find((trial) => outcomeOf(trial, criterion) === outcome);
  return outcomes.map(withOutcome).find(Boolean) ?? trials[0];
}

function rowDetail(row, data, view) {
  return element(
    "div", "detail",
    row.cut && element("p", "notes error", cutNote(row, data)),
    sidesView(row, view.criterion),
    inputsView(row, view),
  );
}

function cutNote(row, data) {
  const place = `line ${row.line} of ${data.files} in the folder ${data.folder}`;
  return `Long texts of this row are cut to keep the page small. They are whole on ${place}.`;
}

/** Shows a column for each run. The newest starts at its worst trial, the others at their best. */
function sidesView(row, criterion) {
  const box = element("div", "sides");
  const last = row.sides.length - 1;
  const chosen = row.sides.map(({ trials }, index) => (
    firstTrialWith(index === last ? WORST_FIRST : ["pass", "fail"], trials, criterion)
  ));

  function draw() {
    box.replaceChildren(...row.sides.map((side, index) => {
      const isFirst = index === 0;
      const other = { trial: chosen[isFirst ? last : 0], tag: isFirst ? "del" : "ins" };
      const choose = (trial) => {
        chosen[index] = trial;
        draw();
        box.children[index].querySelector("[aria-pressed=true]").focus();
      };
      return element(
        "div", "side",
        last > 0 && given("h3", "", side.label),
        side.trials.length > 1 && trialButtons(side.trials, chosen[index], criterion, choose),
        chosen[index]
          ? trialView(chosen[index], last > 0 && other.trial ? other : null)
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
