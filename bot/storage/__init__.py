"""All SQL and every stored schema."""
