// Several runs side by side. A view is about one of them, and compares it with another.

const ABSENT = { outcome: "absent", outcomes: [], score: null, figure: "", flags: [] };

const passes = (share) => share >= 0.5;

/** Returns the places of a view's two runs among all. */
function pairOf(data, view) {
  const place = (key, otherwise) => (data.runs[view[key]] ? Number(view[key]) : otherwise);
  const subject = place("run", data.pair[0]);
  const base = place("against", data.pair[1]);
  return [subject, base === subject ? data.pair.find((each) => each !== subject) : base];
}

function shareOf(side, criterion) {
  if (!side.marks.some((mark) => mark.name === criterion)) return null;
  const [passed, tried] = passesOf(side.trials, criterion);
  return tried ? passed / tried : null;
}

/** Gives each row the marks of the run at `subject`, with its changes from the one at `base`. */
function compareRuns(data, [subject, base]) {
  if (data.rows[0]?.shares && data.rows[0].subject === subject && data.rows[0].base === base) return;
  for (const row of data.rows) {
    row.shares ??= data.criteria.map(({ name }) => row.sides.map((side) => shareOf(side, name)));
    Object.assign(row, { subject, base, trials: row.sides[subject].trials });
    row.marks = data.criteria.flatMap((criterion, index) => {
      const marks = row.sides.map((side) => side.marks.find(({ name }) => name === criterion.name));
      return marks.some(Boolean) ? comparedMark(row, criterion, marks, row.shares[index]) : [];
    });
  }
}

function comparedMark({ subject, base }, { name, direction, alike }, marks, shares) {
  const mark = marks[subject] ?? ABSENT;
  const verdicts = new Set(shares.filter((each) => each !== null).map(passes));
  const isPaired = shares[subject] !== null && shares[base] !== null;
  const moved = isPaired ? shares[subject] - shares[base] : 0;
  const flip = isPaired ? passes(shares[subject]) - passes(shares[base]) : 0;
  const flags = [
    flip < 0 && "broke", flip > 0 && "fixed", verdicts.size > 1 && "differs",
    moved < 0 && "lost", moved > 0 && "gained",
  ];
  const scores = [base, subject].map((each) => (alike.includes(each) ? marks[each]?.score : null));
  const byScore = direction && scores.every(Number.isFinite);
  const loss = byScore ? direction * (scores[0] - scores[1]) : -moved;
  return { ...mark, name, loss, change: "", flags: [...flags.filter(Boolean), ...mark.flags] };
}

/** Returns a tag for each run, with how the row went in it. */
function runTags(row, criterion) {
  return row.sides.map(({ label, trials }) => {
    const outcome = trials.length ? outcomeOf(typicalTrial(trials, criterion), criterion) : "absent";
    const counts = trials.length > 1 && ` ${passesOf(trials, criterion).join("/")}`;
    return element("span", `tag signed ${outcome}`, given("bdi", "", label), counts);
  });
}
