"""Classification of tool calls and commands by their side effects."""
