"""Suites, datasets, payloads, results, gates and comparisons."""
