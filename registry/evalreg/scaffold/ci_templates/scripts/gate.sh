#!/usr/bin/env bash
# Usage: gate.sh start [OPTION...], then a new login, then gate.sh finish
# Runs the gate's suites in the project. A login lasts about an hour, so `start` waits for less.
# If that leaves a run unfinished it sets the step output `unfinished`, and `finish` gives the
# verdict. The options go to `evalreg run`.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

round="$1"
shift
deadline=$((SECONDS + ${EVALREG_GATE_SECONDS:-3000}))
failed=false
unfinished=false

find_gate_suites
if [ "$round" = start ]; then
  evalreg suites --kind red-team > "$scratch/others.txt"
  evalreg suites --kind template >> "$scratch/others.txt"
  if grep -vxF -f <(printf '%s\n' "${suites[@]}") "$scratch/others.txt" > "$scratch/left.txt"; then
    {
      printf '\nThe gate leaves out these suites, which have no dataset in the repository:\n\n'
      as_code "$scratch/left.txt"
      echo
    } | tee -a "${GITHUB_STEP_SUMMARY:-/dev/null}" "$scratch/left.md"
    show_summary "$scratch/left.md"
  fi
fi
if [ "${#suites[@]}" = 0 ]; then
  echo "no suite in suites/ has a dataset, so there is no gate to run" >&2
  # A publisher has its cases to go by, and a consumer who only monitors has its rules' checks.
  # Any other green gate would have checked nothing.
  [[ " $* " == *" --publish "* ]] || [ -n "$(evalreg suites --kind monitor)" ] || exit 2
fi

for suite in "${suites[@]}"; do
  name="$(name_of "$suite")"
  run="$runs/$name"
  verdict="$scratch/$name.status"
  status=0
  if [ "$round" = start ]; then
    arguments=("$suite" --out "$run" "$@")
  elif [ -f "$verdict" ]; then
    [ "$(cat "$verdict")" = 0 ] || failed=true
    continue
  elif [ -f "$run/summary.json" ]; then
    # A run has a summary from the time that it reaches the project.
    arguments=(--attach "$run")
  else
    arguments=(--resume "$run")
  fi
  left=$((deadline > SECONDS ? deadline - SECONDS : 0))
  with_reports "$name" run "${arguments[@]}" --timeout "$left" || status=$?
  if [ "$round" = start ] && [ "$status" = 2 ] && [ -d "$run" ]; then
    unfinished=true
    rm -f "$verdict"
  else
    echo "$status" > "$verdict"
    [ "$status" = 0 ] || failed=true
  fi
done

set_output unfinished "$unfinished"
$unfinished || ! $failed
