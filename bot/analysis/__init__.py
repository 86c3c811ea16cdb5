"""A model's reading of an edit, verified in code: changed rules, their probes, and the author's intent."""
