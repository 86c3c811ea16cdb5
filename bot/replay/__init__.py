"""Agent execution: the built-in agent, its tools, tool mocks, and the harnesses for external agents."""
