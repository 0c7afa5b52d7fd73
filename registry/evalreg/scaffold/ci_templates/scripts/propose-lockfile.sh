#!/usr/bin/env bash
# Usage: propose-lockfile.sh LOCKFILE BASE [DESCRIPTION_FILE]
# Offers LOCKFILE to the protected branch BASE as a pull request, or updates the open one.
# The files in the folder `baselines` beside DESCRIPTION_FILE go with it.
set -euo pipefail

lockfile="$1"
base="$2"
branch="evalreg/${lockfile%.lock.json}"
title="Update $lockfile"
body="The pins that evalreg published. Merging this uploads nothing."
if [ -f "${3:-}" ]; then
  body="$(cat "$3")"
fi
author=evalreg@noreply.invalid

git add -- "$lockfile"
if git diff --cached --quiet -- "$lockfile"; then
  echo "$lockfile is up to date"
  exit 0
fi
# A reviewer may have added to the branch, such as a new baseline. It stays while the pins do.
if git fetch --quiet origin "refs/heads/$branch" 2> /dev/null &&
  [ "$(git log -1 --format=%ae FETCH_HEAD)" != "$author" ] &&
  git diff --cached --quiet FETCH_HEAD -- "$lockfile"; then
  echo "$branch has these pins already"
else
  files=("$lockfile")
  renewed="$(dirname "${3:-.}")/baselines"
  if [ -f "${3:-}" ] && [ -d "$renewed" ]; then
    while IFS= read -r -d '' file; do
      files+=("${file#"$renewed/"}")
      cp "$file" "${files[-1]}"
    done < <(find "$renewed" -name '*.baseline.jsonl' -print0)
  fi
  git -c user.name=evalreg -c user.email="$author" commit --quiet -m "$title" -- "${files[@]}"
  git push --quiet --force origin "HEAD:refs/heads/$branch"
fi

# Usage: cut_to LENGTH. Both services refuse a description that is too long.
cut_to() {
  if [ "${#body}" -gt "$1" ]; then
    body="${body:0:$1}"
    body="${body%$'\n'*}"$'\n\n'"The rest is in the pipeline's reports."
  fi
}

if [ -n "${TF_BUILD:-}" ]; then
  cut_to 3800
  between=(--source-branch "$branch" --target-branch "$base")
  open="$(az repos pr list "${between[@]}" --status active --query '[].pullRequestId' --output tsv)"
  if [ -n "$open" ]; then
    az repos pr update --id "$open" --description "$body" --output none
  else
    az repos pr create "${between[@]}" --title "$title" --description "$body" --output none
  fi
else
  cut_to 30000
  between=(--head "$branch" --base "$base")
  # A fork can have a branch of the same name.
  ours='.[] | select(.isCrossRepository | not) | .number'
  open="$(gh pr list "${between[@]}" --json isCrossRepository,number --jq "$ours")"
  if [ -n "$open" ]; then
    gh pr edit "$open" --body "$body"
  else
    gh pr create "${between[@]}" --title "$title" --body "$body"
  fi
fi
