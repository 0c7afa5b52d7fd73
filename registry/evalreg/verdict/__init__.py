"""From a table of scores to a verdict. What is owed and absent counts as the worst it could be."""
