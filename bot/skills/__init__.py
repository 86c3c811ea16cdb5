"""The skills and repository settings of one commit."""
