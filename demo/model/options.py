"""Options of the fake model. Each field is also a command-line flag and a JSON key of /options."""

from dataclasses import dataclass


@dataclass
class FakeModelOptions:
    latency: float = 0.0  # seconds per request
    seed: int = 0
    noise: float = 0.0  # probability that the agent skips a rule
    judge_flip: float = 0.0  # probability that the judge inverts a grade
    rate_limit: float = 0.0  # probability of status 429
    retry_after: float = 0.0  # Retry-After seconds for status 429; 0 omits the header
    server_error: float = 0.0  # probability of status 503
    hang: float = 0.0  # probability of sending no response until the client disconnects
    quota: float = 0.0  # probability of a quota-exceeded error
    empty: float = 0.0  # probability of status 200 with no content
    aborted: float = 0.0  # probability of status 200 with half the text and an aborting finish reason
    truncated: float = 0.0  # probability of status 200 with half the text and the finish reason of a token limit
    context: int = 0  # maximum input tokens per request; 0 is unlimited
    key: str = ""  # required API key; "" accepts any key
