"""Soak tests of the real App on loopback. Each checks invariants against the records of the fake GitHub and model."""
