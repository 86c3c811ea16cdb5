"""End-to-end measurements of time, memory and tokens, each compared with its target."""
