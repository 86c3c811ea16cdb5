"""Reviews the merged commits of real repositories with a noise-free fake model."""
