"""Using what a project holds: search, show, usage, pin, pull and verify."""
