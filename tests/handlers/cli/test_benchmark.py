import asyncio
import json

from demo.model import FakeModelServer
from demo.model.serving import serve_app
from tests.support.git_repository import Repository
from tests.support.review_fixture import build_receipts_skill


def test_benchmark_estimates_first_then_reports_the_lift_and_its_tokens(run_referee, tmp_path):
    path = Repository(tmp_path / "repository", build_receipts_skill()).path
    assert "about 16 replays" in run_referee(path, "benchmark", "--dry-run").stdout
    result = run_referee(path, "benchmark", "--format", "json", "--html", tmp_path / "page.html")
    [lift] = json.loads(result.stdout)["skills"][0]["lifts"]
    assert (result.returncode, lift["lift"], lift["tasks"]) == (0, 1, 2)
    assert lift["interval"][0] > 0.5 and lift["with_skill"]["tokens"] > lift["without_skill"]["tokens"]
    assert result.stderr.startswith("The benchmark will take about 16 replays")
    assert "<circle" in (tmp_path / "page.html").read_text()


def test_benchmark_prints_what_finished_within_the_budget_and_resumes(run_referee, tmp_path):
    path = Repository(tmp_path / "repository", build_receipts_skill()).path
    partial = run_referee(path, "benchmark", review_replays=12, concurrency=1)
    assert (partial.returncode, "+100 points" in partial.stdout, "incomplete" in partial.stderr) == (2, True, True)
    assert json.loads(run_referee(path, "benchmark", "--format", "json").stdout)["usage"]["replays"] == 4


async def test_benchmark_names_the_task_that_another_model_breaks(run_referee, tmp_path):
    model = FakeModelServer()

    async def serve_models(scope, receive, send):
        """The model `forgetful` does not see the skill's rule on VAT."""

        async def receive_request():
            message = await receive()
            if b'"forgetful"' in message.get("body", b""):
                message["body"] = message["body"].replace(b"If the request mentions", b"Do not, if it does name")
            return message

        await model(scope, receive_request, send)

    path = Repository(tmp_path / "repository", build_receipts_skill()).path
    async with serve_app(serve_models) as url:
        arguments = (path, "benchmark", "--against-model", "forgetful", "--html", tmp_path / "page.html")
        result = await asyncio.to_thread(run_referee, *arguments, model_base_url=f"{url}/v1")
    assert result.returncode == 1
    assert "Broken: receipts/lunch" in result.stdout and "receipts/taxi" not in result.stdout
