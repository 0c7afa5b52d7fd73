"""The benchmark behind `scripts/bench`. It needs Linux or macOS."""
