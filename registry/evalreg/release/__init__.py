"""Changing what a project holds: plan, publish, promote, deprecate and prune."""
