"""The frozen types that every package shares. They depend on the standard library alone."""
