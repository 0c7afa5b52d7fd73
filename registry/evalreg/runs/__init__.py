"""Carrying a suite to its graders, here or in a project, and its results back."""
