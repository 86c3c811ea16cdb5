"""Static checks. Each runs on the parent and the head, and only the violations that the head introduces count."""
