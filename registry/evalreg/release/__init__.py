"""Plan, publish, verify, promote, pin and pull."""
