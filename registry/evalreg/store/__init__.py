"""What a run leaves on disk: its folder, its summary, and the one loader of versioned files."""
