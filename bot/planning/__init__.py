"""From a changeset to the pairs and findings of a review."""
