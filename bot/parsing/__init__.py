"""Parsers for YAML, JSON and front matter."""
