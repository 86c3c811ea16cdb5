import json

import pytest

from demo.stack import PROJECT_ROOT


def load_cached_json(file_name):
    path = PROJECT_ROOT / ".octokit_cache" / file_name
    if not path.exists():
        pytest.skip(f"{file_name} has not been fetched: run `make octokit`, which needs npm")
    return json.loads(path.read_bytes())


@pytest.fixture(scope="module")
def openapi_document():
    return load_cached_json("openapi.json")


@pytest.fixture(scope="module")
def payloads_by_event():
    return {event["name"]: event["examples"] for event in load_cached_json("webhooks-examples.json")}
