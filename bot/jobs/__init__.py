"""The App's durable workflows, and the worker that runs them."""
