import json

from handlers.webhook import compute_idempotency_key, parse_webhook_jobs

USER = {"login": "alice", "type": "User"}
COMMENT_PAYLOAD = {
    "action": "created",
    "installation": {"id": 1},
    "repository": {"id": 2, "full_name": "a/b", "clone_url": "https://example.com/a/b.git", "default_branch": "main"},
    "sender": USER,
    "issue": {"number": 3, "pull_request": {}},
    "comment": {"id": 4, "body": "/referee help\n/referee approve a/b", "user": USER},
}


def test_comment_commands_have_stable_idempotency_keys_for_any_delivery_id():
    """The keys are stored. If they changed, a comment that is redelivered after an upgrade would run again."""
    body = json.dumps(COMMENT_PAYLOAD).encode()
    jobs = parse_webhook_jobs("issue_comment", body)
    for delivery_id in ("first", "second"):
        keys = [compute_idempotency_key(job, index, delivery_id, body) for index, job in enumerate(jobs)]
        assert keys == ["513d14087e67ee9693336edb4397cd56", "c15b6f9f3f8489ce93c22447ee6f654d"]
