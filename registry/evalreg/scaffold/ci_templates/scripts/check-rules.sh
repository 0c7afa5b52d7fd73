#!/usr/bin/env bash
# Usage: check-rules.sh [ENVIRONMENT]
# Checks offline that each suite with [monitor] can be deployed, with the evaluators' folders and
# that environment's pins.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

find_suites monitor
if [ "${#suites[@]}" != 0 ]; then
  EVALREG_ENV="${1:-}" evalreg deploy --offline
fi
