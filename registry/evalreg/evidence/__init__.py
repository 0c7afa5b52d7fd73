"""What shows that an evaluator can be trusted: its agreement with labels, its record, its bar."""
