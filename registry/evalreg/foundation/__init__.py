"""What every other package builds on: errors, files, text, settings and the shared types."""
