"""The current folder's three evaluators, imported as plain functions."""

import sys
from importlib import import_module

sys.path.insert(0, "evaluators")
GRADERS = {
    name: import_module(f"{name}.grade").grade
    for name in ("word_count", "json_valid", "disclaimer")
}
