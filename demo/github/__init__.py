"""A fake GitHub on loopback, with real git, signed webhooks, GitHub's validation limits and fault injection.

with FakeGitHubServer(directory) as github:
    repository = github.create_repository("example/skills", {"README.md": "Hello"})
    pull_request = repository.open_pull_request({"README.md": "Goodbye"})
    print(pull_request.wait_for_check().title)

Where sources disagree about GitHub's behavior, the fake implements the one that is stricter for an App.
"""

from demo.github.checks import CheckRun
from demo.github.fault_injection import Fault
from demo.github.git import FileChanges, read_directory
from demo.github.polling import wait_until
from demo.github.pull_requests import Comment, FakePullRequest, MergeGroup
from demo.github.repository import FakeRepository
from demo.github.server import FakeGitHubServer

__all__ = [
    "CheckRun",
    "Comment",
    "FakeGitHubServer",
    "FakePullRequest",
    "FakeRepository",
    "Fault",
    "FileChanges",
    "MergeGroup",
    "read_directory",
    "wait_until",
]
