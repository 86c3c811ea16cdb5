"""The entry points: webhooks, web pages and the command line."""
