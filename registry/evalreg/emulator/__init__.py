"""A local Foundry: the service's HTTP routes over SQLite and the scoring engine."""
