// One line of the list of rows. Its detail is made when it is first opened.

const TAGS_IN_LINE = 3;
const PREVIEW_LENGTH = 300;

function rowLine(match, data, view) {
  const { row } = match;
  const criterion = criterionOf(row, view);
  // A row that improved may still have a bad trial, which is not what such a view is about.
  const isTypical = row.trials.length > 1 && ["fixed", "gained", "differs"].includes(view.show);
  const trials = row.trials.length ? row.trials : row.sides.find(isThere).trials;
  const trial = isTypical ? typicalTrial(trials, criterion) : firstTrialWith(WORST_FIRST, trials, view.criterion);
  const outcome = isTypical ? outcomeOf(trial, criterion) : match.outcome;
  const marks = match.marks.toSorted(
    (a, b) => bySeverity(a, b) || b.flags.length - a.flags.length || b.loss - a.loss,
  );
  // Beside a failure or a flip, the criteria that simply passed are only counted.
  const notable = marks.filter((mark) => isUnmet(mark) || mark.flags.length);
  const tagged = (notable.length ? notable : marks).slice(0, TAGS_IN_LINE);
  const rest = marks.length - tagged.length;
  const tags = data.runs.length
    ? [criterion && data.criteria.length > 1 && given("span", "aside", criterion), runTags(row, criterion)]
    : [tagged.map(markTag), rest > 0 && element("span", "tag", `+${rest}`)];
  const dots = row.trials.length > 1 && trialDots(row.trials, view.criterion);
  const line = element("details", "row", element(
    "summary", "",
    element("span", "aside number", String(row.number)),
    element("span", "", badge(outcome), dots),
    element("span", "texts", previews(row, trial, view.criterion)),
    element("span", "tags", row.time && element("time", "aside", row.time), usageTag(row, view.order), tags),
  ));
  line.dataset.row = row.number;
  line.fill = () => line.children.length > 1 || line.append(rowDetail(row, data, view));
  line.addEventListener("toggle", line.fill);
  return line;
}

/** Returns what was asked, and under it the cause of an error or else the answer. */
function previews(row, trial, criterion) {
  const preview = (className, text) => given("span", className, text.slice(0, PREVIEW_LENGTH));
  const errored = resultsOf(trial).find(
    (result) => result.error && (!criterion || result.name === criterion),
  );
  const [lead] = row.inputs;
  const question = lead?.turns?.findLast((turn) => turn.role === "user") ?? lead;
  return [
    preview("", question?.text || row.id),
    errored
      ? preview("error cause", errored.cause || errored.error)
      : preview("aside", trial.answer?.text ?? ""),
  ];
}

function markTag({ name, outcome, score, figure, change, flags }) {
  return element(
    "span", `tag signed ${outcome}`,
    given("bdi", "", name),
    element("b", "", ` ${score === null ? outcome : figure}`),
    change && ` (${change})`,
    // The change says these two.
    flags.filter((flag) => !["lost", "gained"].includes(flag)).map((flag) => ` · ${flag}`),
  );
}

function trialDots(trials, criterion) {
  const outcomes = trials.map((trial) => outcomeOf(trial, criterion));
  const dots = element("span", "dots", outcomes.map((outcome) => element("i", outcome)));
  const passed = outcomes.filter((each) => each === "pass").length;
  dots.title = `${passed} of ${trials.length} trials passed`;
  dots.setAttribute("role", "img");
  return dots;
}

/** Shows the figure that the rows are ordered by, if that is their seconds or tokens. */
function usageTag(row, order) {
  const unit = { seconds: "s", tokens: "tokens" }[order];
  return unit && row[order] !== null && element("span", "tag", `${grouped(row[order])} ${unit}`);
}
