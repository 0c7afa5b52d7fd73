"""Harmless adversarial probes, played against a target to make a dataset."""
