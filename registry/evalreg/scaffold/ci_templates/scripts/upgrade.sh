#!/usr/bin/env bash
# Moves the outdated pins, and describes the change for its pull request in upgrade.md.
# Each suite's answers are graded with the old pins and then the new, so that a verdict which
# flips is the evaluator's doing. Sets the step output `moved`.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

cp "$lockfile" "$scratch/old.lock"
evalreg pin --upgrade | tee "$scratch/pins.txt"
if cmp --silent "$lockfile" "$scratch/old.lock"; then
  set_output moved false
  exit 0
fi
cp "$lockfile" "$scratch/new.lock"

body="$scratch/description.md"
{
  as_code "$scratch/pins.txt"
  echo
  echo "Below, the same answers are graded with the old pins and with the new."
} > "$body"

# Usage: none_broke RUN. Whether each row that passed in the run's baseline passes still.
none_broke() {
  python - "$1/summary.json" << 'PYTHON'
import json, sys

with open(sys.argv[1], encoding="utf-8") as file:
    summary = json.load(file)
changes = [summary["comparison"]["changes"].get(name) for name in summary["criteria"]]
sys.exit(not all(each and each["paired"] and not each["newly_failing"] for each in changes))
PYTHON
}

find_gate_suites
for suite in "${suites[@]}"; do
  name="$(name_of "$suite")"
  old="$scratch/$name.old"
  # A failed gate or a breaking change is what the reviewer needs to hear of, so neither stops us.
  cp "$scratch/old.lock" "$lockfile"
  held=true
  GITHUB_STEP_SUMMARY='' evalreg run "$suite" --out "$old" --timeout 1500 || held=false
  cp "$scratch/new.lock" "$lockfile"
  with_reports "$name" run "$suite" --out "$runs/$name" --timeout 1500 \
    --answers "$old" --baseline "$old" || true
  echo >> "$body"
  if [ -s "$reports/$name.md" ]; then
    cat "$reports/$name.md" >> "$body"
  else
    echo "**\`$suite\` could not be compared.** The job's log says why." >> "$body"
  fi
  # A baseline is of the old pins. It is renewed only where that can hide no drop, be it the
  # agent's or the evaluator's.
  baseline="${suite%.toml}.baseline.jsonl"
  [ -f "$baseline" ] || continue
  echo >> "$body"
  mkdir -p "$reports/baselines/$(dirname "$baseline")"
  if $held && none_broke "$runs/$name" &&
    evalreg accept "$runs/$name" --to "$reports/baselines/$baseline"; then
    echo "\`$baseline\` is renewed: the old pins met every gate, and no row broke." >> "$body"
  else
    echo "**\`$baseline\` is not renewed**, so \`max_regression\` may fail. If these scores are" \
      "right, run the suite on this branch and commit what \`evalreg accept latest\` writes." >> "$body"
  fi
done
mv "$body" "$reports/upgrade.md"
set_output moved true
