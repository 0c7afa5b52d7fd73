#!/usr/bin/env bash
# Usage: propose-lockfile.sh LOCKFILE BASE
# Offers LOCKFILE to the protected branch BASE as a pull request, or updates the open one.
set -euo pipefail

lockfile="$1"
base="$2"
branch="evalreg/${lockfile%.lock.json}"
title="Update $lockfile"
body="The pins that evalreg published. Merging this uploads nothing."

git add -- "$lockfile"
if git diff --cached --quiet -- "$lockfile"; then
  echo "$lockfile is up to date"
  exit 0
fi
git -c user.name=evalreg -c user.email=evalreg@noreply.invalid \
  commit --quiet -m "$title" -m "$body" -- "$lockfile"
git push --quiet --force origin "HEAD:refs/heads/$branch"

if [ -n "${TF_BUILD:-}" ]; then
  between=(--source-branch "$branch" --target-branch "$base")
  open="$(az repos pr list "${between[@]}" --status active --query '[].pullRequestId' --output tsv)"
  [ -n "$open" ] || az repos pr create "${between[@]}" --title "$title" --description "$body" --output none
else
  between=(--head "$branch" --base "$base")
  # A fork can have a branch of the same name.
  open="$(gh pr list "${between[@]}" --json isCrossRepository --jq '.[] | select(.isCrossRepository | not)')"
  [ -n "$open" ] || gh pr create "${between[@]}" --title "$title" --body "$body"
fi
