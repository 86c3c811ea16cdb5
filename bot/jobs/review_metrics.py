"""The Prometheus metrics of reviews."""

from prometheus_client import Counter, Gauge, Histogram

from bot.domain.usage import Usage

RUNNING_REVIEWS = Gauge("referee_reviews_running", "Reviews running on this worker")
DECIDED_REVIEWS = Counter("referee_reviews", "Reviews decided", ["verdict"])
REVIEW_DURATION = Histogram(
    "referee_review_seconds", "Time from an event to its verdict", buckets=(1, 5, 15, 60, 180, 600, 1800)
)
SPENT_USAGE = Counter("referee_spent", "Usage of decided reviews and ablations", ["unit"])


def record_usage_metrics(total_usage: Usage, recorded_usage: Usage) -> None:
    """Add the part of `total_usage` that is not in `recorded_usage` to SPENT_USAGE."""
    SPENT_USAGE.labels("replays").inc(max(0, total_usage.replays - recorded_usage.replays))
    SPENT_USAGE.labels("tokens").inc(max(0, total_usage.tokens - recorded_usage.tokens))
    SPENT_USAGE.labels("usd").inc(max(0, total_usage.usd - recorded_usage.usd))
