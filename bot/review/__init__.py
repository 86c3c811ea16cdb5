"""The review use case, shared by every entry point: sampling, budgets and cost estimates."""
