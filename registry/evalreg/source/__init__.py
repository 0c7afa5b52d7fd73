"""From an evaluator's folder to its definition: load, bundle, check."""
