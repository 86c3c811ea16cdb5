"""Discovery of each skill's eval files, and readers that convert every supported format to tasks."""

from bot.evals.catalog import EvalCatalog

__all__ = ["EvalCatalog"]
