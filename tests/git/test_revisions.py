import base64
import random
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from bot.domain.errors import RefereeError
from bot.git import partial_clone
from bot.git.blob_reader import MAX_FILE_BYTES
from bot.git.command import Git
from bot.git.revisions import fetch_revisions, resolve_local_revisions
from bot.planning.ablation_variants import list_visible_hunks
from bot.planning.changeset import read_changeset
from bot.planning.planner import build_plan
from tests.support.git_repository import GIT_ENVIRONMENT, Repository, build_skill_md
from tests.support.planning import (
    EDITED_SKILL_FILES,
    MANIFEST_PATH,
    POLICY,
    REPORT_SKILL_FILES,
    get_loaded_paths,
    plan_revisions,
)

TOKEN = "token-of-the-test"


@pytest.fixture
def repository(tmp_path):
    repository = Repository(
        tmp_path / "origin", REPORT_SKILL_FILES | {"src/main.py": "print()", "b/SKILL.md": build_skill_md("b")}
    )
    repository.run_git("config", "uploadpack.allowFilter", "true")
    return repository


def fetch_into_cache(repository, head, base_sha=None):
    return fetch_revisions(repository.path.parent / "cache", repository.path.as_uri(), TOKEN, "main", head, base_sha)


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_the_cache_gives_the_same_plan_as_a_checkout_and_stores_no_unread_blob_or_token(repository, tmp_path):
    local = repository.create_pull_request(EDITED_SKILL_FILES | {".gitattributes": "* export-ignore -diff filter=x"})
    fetched = fetch_into_cache(repository, local.head)
    changeset = read_changeset(fetched)
    assert build_plan(changeset, POLICY, {}) == plan_revisions(local)
    assert list_visible_hunks(changeset, build_plan(changeset, POLICY, {}).pairs)[0].commits == (local.head,)
    assert fetched.git.try_read_output("cat-file", "-e", repository.run_git("rev-parse", "main:src/main.py")) is None
    cache_contents = b"".join(read_files(tmp_path / "cache").values())
    assert TOKEN.encode() not in cache_contents
    assert b"Authorization" not in cache_contents


def test_an_unchanged_skill_is_not_read_with_a_warm_cache(repository, monkeypatch):
    read_changeset(fetch_into_cache(repository, repository.create_pull_request({"src/main.py": "1"}).head))
    revisions = fetch_into_cache(repository, repository.create_pull_request(EDITED_SKILL_FILES).head)
    read_blob_ids = []
    original_read_blob = revisions.blob_reader.read_blob

    def record_read(blob_id):
        read_blob_ids.append(blob_id)
        return original_read_blob(blob_id)

    monkeypatch.setattr(revisions.blob_reader, "read_blob", record_read)
    assert read_changeset(revisions).needs_model
    assert repository.run_git("rev-parse", f"main:{MANIFEST_PATH}") in read_blob_ids
    assert repository.run_git("rev-parse", "main:b/SKILL.md") not in read_blob_ids


def test_the_base_is_the_tip_unless_it_is_pinned(repository):
    initial = repository.create_pull_request(EDITED_SKILL_FILES)
    fetch_into_cache(repository, initial.head)
    tip = repository.commit_files({"src/main.py": "2"})
    updated = fetch_into_cache(repository, initial.head)
    assert (updated.base, updated.parent) == (tip, initial.base)
    assert fetch_into_cache(repository, initial.head, initial.base).base == initial.base


def test_reviews_share_one_cache_while_it_is_repacked(repository, monkeypatch):
    monkeypatch.setattr(partial_clone, "MAX_PACK_COUNT", 2)
    heads = [
        repository.create_pull_request({MANIFEST_PATH: build_skill_md("report", f"{index}")}, branch=f"b{index}").head
        for index in range(6)
    ]
    with ThreadPoolExecutor(6) as pool:
        plans = pool.map(lambda head: plan_revisions(fetch_into_cache(repository, head)), heads * 2)
    assert [plan.pairs[0].head.loaded.body for plan in plans] == list("012345" * 2)


def test_stale_git_locks_do_not_block_the_next_review(repository, tmp_path):
    fetch_into_cache(repository, repository.create_pull_request({"a": ""}).head)
    (tmp_path / "cache/refs/latest.lock").touch()
    assert plan_revisions(fetch_into_cache(repository, repository.create_pull_request(EDITED_SKILL_FILES).head)).pairs


@pytest.mark.parametrize(
    ("status", "attempt_count", "message"), [(503, 3, r"refused Basic \*\*\* \*\*\*"), (401, 1, "refused the token")]
)
def test_only_transient_fetch_errors_are_retried_and_the_token_is_redacted(
    tmp_path, monkeypatch, status, attempt_count, message
):
    monkeypatch.setattr(partial_clone, "RETRY_DELAYS_SECONDS", (0, 0))
    received_headers = []

    class EchoHandler(BaseHTTPRequestHandler):
        def do_GET(self):
            received_headers.append(self.headers["Authorization"])
            self.send_response(status)
            self.send_header("Content-Type", "text/plain")
            self.end_headers()
            self.wfile.write(f"refused {received_headers[0]} {TOKEN}".encode())

    with HTTPServer(("127.0.0.1", 0), EchoHandler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        with pytest.raises(RefereeError, match=message):
            fetch_revisions(tmp_path, f"http://127.0.0.1:{server.server_port}/a.git", TOKEN, "main", "1" * 40)
        server.shutdown()
    assert [base64.b64decode(header.split()[1]).decode() for header in received_headers] == [
        f"x-access-token:{TOKEN}"
    ] * attempt_count


def test_a_sha256_repository_is_fetched_and_merged(tmp_path, monkeypatch):
    monkeypatch.setitem(GIT_ENVIRONMENT, "GIT_DEFAULT_HASH", "sha256")
    repository = Repository(tmp_path / "origin", REPORT_SKILL_FILES)
    repository.run_git("config", "uploadpack.allowFilter", "true")
    head = repository.create_pull_request(EDITED_SKILL_FILES).head
    repository.commit_files({"skills/report/rates.md": "20%"})
    pair = plan_revisions(fetch_into_cache(repository, head)).pairs[0]
    assert len(head) == 64
    assert (pair.head.loaded.body, len(pair.head.loaded.files)) == ("Answer at length.\n", 2)


def test_an_oversized_file_of_a_skill_is_held_without_being_downloaded(repository):
    files = {"skills/report/big.csv": b"0" * (MAX_FILE_BYTES + 1), "skills/report/limit.csv": b"0" * MAX_FILE_BYTES}
    revisions = fetch_into_cache(repository, repository.create_pull_request(files).head)
    plan = plan_revisions(revisions)
    [finding] = plan.findings
    assert "big.csv: is larger than the limit of 10 MB" in finding.reason
    assert "skills/report/limit.csv" in get_loaded_paths(plan.pairs[0].head)
    blob_id = repository.run_git("rev-parse", "edit:skills/report/big.csv")
    assert revisions.git.try_read_output("cat-file", "-e", blob_id) is None


def test_a_download_is_aborted_at_its_limit_and_leaves_no_pack(repository, tmp_path, monkeypatch):
    monkeypatch.setattr(partial_clone, "MAX_DOWNLOAD_BYTES", 2**20)
    head = repository.create_pull_request({"skills/report/data.bin": random.Random(0).randbytes(3 * 2**20)}).head
    with pytest.raises(RefereeError, match="aborted at the limit of 1 MB"):
        read_changeset(fetch_into_cache(repository, head))
    assert sum(map(len, read_files(tmp_path / "cache").values())) < 2**19


def test_a_killed_git_process_is_not_reported_as_a_timeout(repository):
    git = Git(repository.path, settings={"alias.die": "!kill -KILL $PPID"})
    with pytest.raises(RefereeError, match="killed by SIGKILL"):
        git.run_command("die")


@pytest.mark.parametrize("content", ["[1]", "null", '{"SKILL.md 0 BLOB": 7}', '{"SKILL.md 0 BLOB": [1, 2]}', "{"])
def test_a_malformed_reference_cache_is_rebuilt(repository, tmp_path, content):
    head = repository.create_pull_request(EDITED_SKILL_FILES).head
    expected_plan = plan_revisions(fetch_into_cache(repository, head))
    [cache_path] = (tmp_path / "cache").glob("*.json")
    cache_path.write_text(content.replace("BLOB", repository.run_git("rev-parse", f"main:{MANIFEST_PATH}")))
    assert plan_revisions(fetch_into_cache(repository, head)) == expected_plan


def test_commit_messages_are_those_that_only_the_head_has(repository):
    repository.run_git("checkout", "--quiet", "-b", "edit")
    repository.commit_files(EDITED_SKILL_FILES, "First\n\nWith a body.")
    repository.run_git("checkout", "--quiet", "main")
    repository.commit_files({"a": ""}, "On the base")
    repository.run_git("checkout", "--quiet", "edit")
    repository.run_git("merge", "--quiet", "--no-edit", "main")
    repository.commit_files({"c": ""}, "Second")
    assert repository.get_revisions().read_commit_messages() == ["First\n\nWith a body.", "Second"]


def test_a_fetch_from_an_unresponsive_server_times_out(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.git"
        clone = partial_clone.PartialClone(tmp_path, url, TOKEN, timeout=0.5)
        with pytest.raises(RefereeError, match="did not finish"):
            clone.fetch_commits("a", "1" * 40, None)


def test_a_fetch_times_out_while_another_review_holds_the_lock(repository, tmp_path):
    clone = partial_clone.PartialClone(tmp_path / "cache", repository.path.as_uri(), TOKEN, timeout=0.1)
    with clone._acquire_lock(), ThreadPoolExecutor(1) as pool, pytest.raises(RefereeError, match="Another review"):
        pool.submit(clone.fetch_commits, "main", "1" * 40, None).result()


def test_the_head_defaults_to_the_working_tree_and_the_repository_is_not_modified(repository):
    repository.write_files(
        EDITED_SKILL_FILES
        | {"skills/report/new.md": "", ".gitignore": "*.log", "skills/report/a.log": "", "src/main.py": None}
    )
    initial_git_files = read_files(repository.path / ".git")
    revisions = resolve_local_revisions(repository.path / "skills", None, None)
    changed_paths = revisions.get_tree(revisions.parent).list_changed_paths(revisions.get_tree(revisions.head))
    assert changed_paths == [".gitignore", MANIFEST_PATH, "skills/report/new.md", "src/main.py"]
    assert plan_revisions(revisions).pairs[0].head.loaded.body == "Answer at length.\n"
    assert initial_git_files == read_files(repository.path / ".git")


def test_the_only_branch_is_the_default_base_regardless_of_its_name(repository):
    repository.run_git("branch", "--move", "trunk")
    assert resolve_local_revisions(repository.path, None, None).base == repository.run_git("rev-parse", "trunk")


def test_an_unknown_ref_a_shallow_clone_and_a_missing_repository_raise_specific_errors(repository, tmp_path):
    repository.create_pull_request(EDITED_SKILL_FILES)
    repository.commit_files({"a": ""})
    repository.run_git("clone", "--depth=1", "--no-single-branch", repository.path.as_uri(), "../shallow")
    for path, base, message in [
        (repository.path, "--nothing", "no branch, tag or commit --nothing"),
        (tmp_path / "shallow", "edit", "Did you mean origin/edit"),
        (tmp_path / "shallow", "origin/edit", "git fetch --unshallow"),
        (tmp_path, None, "not in a git checkout"),
    ]:
        with pytest.raises(RefereeError, match=message):
            resolve_local_revisions(path, base, None)
