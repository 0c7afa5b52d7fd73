#!/usr/bin/env bash
# Installs evalreg, which is not on PyPI. Install what your suites' applications need here too.
set -euo pipefail

# Anything that pip takes: git+https://HOST/OWNER/REPOSITORY@COMMIT, or a wheel's URL or path.
default="__SOURCE__"
source="${EVALREG_SOURCE:-$default}"

if [ -z "$source" ]; then
  echo "error: nothing says where to install evalreg from" >&2
  echo "hint: set the CI variable EVALREG_SOURCE, or \`default\` in $0," \
    "to git+https://HOST/OWNER/REPOSITORY@COMMIT or to a wheel" >&2
  exit 2
fi
python -m pip install --quiet --disable-pip-version-check -- "$source"
