"""The command line: one module per command, which parses, calls the workspace and renders."""
