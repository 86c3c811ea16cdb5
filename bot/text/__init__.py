"""Text functions with no domain knowledge: sanitization, truncation, phrases, globs and tool names."""
