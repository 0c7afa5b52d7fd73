"""A saved run as a terminal table, JSON, JUnit, Markdown or HTML."""
