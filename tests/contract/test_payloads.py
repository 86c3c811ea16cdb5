"""The App parses all of GitHub's example payloads for the events that it handles."""

import json
import re

import pytest
from pydantic import TypeAdapter

from bot.github.repository import PullRequest
from demo.github.webhooks import WebhookEvent
from demo.stack import AppStack
from handlers.webhook import EVENT_MODULES, parse_webhook_jobs

INSTALLATION = {"id": 77}  # Every delivery to an App has one, but many examples come from repository webhooks.


def select_payloads(payloads_by_event, event, *actions):
    payloads = [
        {"installation": INSTALLATION} | payload
        for payload in payloads_by_event[event]
        if payload.get("action") in actions or not actions
    ]
    assert payloads
    return payloads


def parse_single_job(event, payload):
    (job,) = parse_webhook_jobs(event, json.dumps(payload).encode())
    return job


def assert_repository_matches(job, payload):
    repository = job.repository
    assert (repository.full_name, repository.installation) == (
        payload["repository"]["full_name"],
        payload["installation"]["id"],
    )


@pytest.mark.parametrize("event", EVENT_MODULES)
def test_every_example_is_parsed_for_any_action(payloads_by_event, event):
    for payload in select_payloads(payloads_by_event, event):
        list(EVENT_MODULES[event].parse_jobs(json.dumps(payload).encode()))
        with pytest.raises(ValueError, match="installation"):  # Proves that the call above parsed it.
            list(EVENT_MODULES[event].parse_jobs(json.dumps(payload | {"installation": {}}).encode()))


def test_a_pull_request_job_has_the_number_head_and_sender(payloads_by_event):
    for payload in select_payloads(
        payloads_by_event, "pull_request", "opened", "reopened", "synchronize", "ready_for_review"
    ):
        job, pull_request = parse_single_job("pull_request", payload), payload["pull_request"]
        assert_repository_matches(job, payload)
        assert (job.number, job.head, job.sender) == (
            pull_request["number"],
            pull_request["head"]["sha"],
            payload["sender"]["login"],
        )


def test_an_edit_or_a_label_names_no_submitted_head(payloads_by_event):
    for payload in select_payloads(payloads_by_event, "pull_request", "edited", "labeled"):
        assert parse_single_job("pull_request", payload).head is None


def test_the_pull_request_model_reads_the_description_and_labels(payloads_by_event):
    for payload in select_payloads(payloads_by_event, "pull_request"):
        fields = payload["pull_request"]
        pull = TypeAdapter(PullRequest).validate_python(fields)
        assert (pull.title, pull.body, pull.target_ref) == (fields["title"], fields["body"], fields["base"]["ref"])
        assert [label.name for label in pull.labels] == [label["name"] for label in fields["labels"]]


def test_a_comment_command_job_has_the_comment_author(payloads_by_event):
    for payload in select_payloads(payloads_by_event, "issue_comment", "created"):
        comment = payload["comment"] | {"body": "/referee review"}
        job = parse_single_job(
            "issue_comment", payload | {"comment": comment, "issue": payload["issue"] | {"pull_request": {}}}
        )
        assert_repository_matches(job, payload)
        assert (job.number, job.sender, job.comment) == (
            payload["issue"]["number"],
            comment["user"]["login"],
            comment["id"],
        )


def test_a_rerun_job_has_the_head_commit(payloads_by_event):
    for event, extra_fields in (("check_run", {"external_id": "5:attempt:run"}), ("check_suite", {})):
        for payload in select_payloads(payloads_by_event, event, "rerequested"):
            sender = payload["sender"] | {"type": "User"}  # A bot's request is ignored.
            job = parse_single_job(event, payload | {event: payload[event] | extra_fields, "sender": sender})
            assert_repository_matches(job, payload)
            assert job.head == payload[event]["head_sha"]


def test_a_button_job_has_the_requested_command(payloads_by_event):
    for payload in select_payloads(payloads_by_event, "check_run", "requested_action"):
        run, button = payload["check_run"] | {"external_id": "5:attempt:run"}, {"identifier": "approve"}
        job = parse_single_job("check_run", payload | {"check_run": run, "requested_action": button})
        assert (job.number, job.command.verb, job.sender) == (5, "approve", payload["sender"]["login"])


def test_a_merge_group_job_has_the_commits_and_the_pull_request_number(payloads_by_event):
    for payload in select_payloads(payloads_by_event, "merge_group"):
        job, group = parse_single_job("merge_group", payload), payload["merge_group"]
        assert (job.head, job.base_sha) == (group["head_sha"], group["base_sha"])
        assert f"/{job.base_ref}/pr-{job.number}-" in group["head_ref"]


def test_the_running_app_accepts_every_example(payloads_by_event, tmp_path):
    with AppStack(tmp_path, {"REFEREE_MODEL": ""}) as stack:
        for event in (*EVENT_MODULES, "ping"):
            for example in payloads_by_event[event]:
                # The App fetches from a payload's clone_url, so every host is replaced with the fake GitHub.
                text = re.sub(r"\b(https?|git)://[\w.-]+", stack.github.url, json.dumps(example))
                status = stack.github.webhooks.deliver_event(WebhookEvent(event, json.loads(text))).status
                assert status == (202 if parse_webhook_jobs(event, text.encode()) else 200), (
                    event,
                    example.get("action"),
                )
