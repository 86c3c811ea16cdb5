"""The statistics and decisions that tell a regression from nondeterminism. The caller supplies every replay."""

lazy from bot.review.comparison import compare

__all__ = ["compare"]
