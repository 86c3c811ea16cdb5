"""Model clients, with retries and usage metering."""
