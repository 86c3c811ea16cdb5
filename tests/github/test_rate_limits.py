import httpx
import pytest

from bot.github.errors import get_rate_limit_delay


@pytest.mark.parametrize(
    ("status", "headers", "message", "expected_delay"),
    [
        (429, {"retry-after": "7"}, "", 7),
        (403, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "1"}, "", 1),
        (403, {"x-ratelimit-remaining": "9"}, "You have exceeded a secondary rate limit.", 60),
        (403, {"x-ratelimit-remaining": "9"}, "Resource not accessible by integration", None),
        (200, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "1"}, "", None),
    ],
)
def test_rate_limit_is_distinguished_from_a_permission_error(status, headers, message, expected_delay):
    assert get_rate_limit_delay(httpx.Response(status, headers=headers, json={"message": message})) == expected_delay
