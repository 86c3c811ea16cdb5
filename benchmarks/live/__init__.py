"""Labelled edits to three short skills, reviewed with a real model."""
