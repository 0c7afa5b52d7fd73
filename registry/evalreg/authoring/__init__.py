"""What the author of an evaluator uses: its cases, its requirements, and itself as a callable."""
