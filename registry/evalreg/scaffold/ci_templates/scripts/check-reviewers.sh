#!/usr/bin/env bash
# Usage: check-reviewers.sh ENVIRONMENT
# Sets the step output `reviewed` if GitHub will ask someone before a job enters that environment.
# Not every plan offers required reviewers, and without them such a job would start at once.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

reviewers='[.protection_rules[] | select(.type == "required_reviewers") | .reviewers[]] | length'
if found="$(gh api "repos/{owner}/{repo}/environments/$1" --jq "$reviewers")" &&
  [[ "$found" =~ ^[1-9][0-9]*$ ]]; then
  set_output reviewed true
else
  set_output reviewed false
  printf '\n%s\n' "No required reviewers were found for \`$1\`, so only a run by hand changes it:
choose \"Run workflow\", and tick \`approve\`." | tee -a "${GITHUB_STEP_SUMMARY:-/dev/null}"
fi
