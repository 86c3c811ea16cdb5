"""GitHub's REST API: auth, checks, comments and permissions."""
