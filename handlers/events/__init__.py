"""One module for each webhook event. Each lists its `ACTIONS`, and parses only the payload fields that its jobs use."""
