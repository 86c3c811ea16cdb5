"""In-process end-to-end reviews, with real git, a real database and the fake model over HTTP."""

from contextlib import aclosing, closing
from uuid import uuid4

from bot.config import Config
from bot.review.request import ReviewRequest
from bot.review.service import ReviewService
from bot.storage.database import Database
from tests.support.git_repository import Repository, build_skill_md

SKILL_PATH = "skills/receipts/SKILL.md"
EVALS_PATH = "skills/receipts/evals/evals.json"
SKILL_RULES = 'Say "Total".\nIf the request mentions "lunch", say "VAT".\n'


def build_task(task_id, *expected_values, **extra_fields):
    assertions = [{"type": "contains", "value": text} if isinstance(text, str) else text for text in expected_values]
    return {"id": task_id, "prompt": f"File my {task_id} receipt.", "assertions": assertions, **extra_fields}


def build_receipts_skill(body=SKILL_RULES, tasks=None):
    tasks = tasks or [build_task("lunch", "Total", "VAT"), build_task("taxi", "Total")]
    return {SKILL_PATH: build_skill_md("receipts", body), EVALS_PATH: {"evals": tasks}}


def build_skill_edit(text):
    return {SKILL_PATH: build_skill_md("receipts", text)}


HARMLESS_EDIT = build_skill_edit(SKILL_RULES + "Be brief.\n")
BREAKING_EDIT = build_skill_edit('Say "Total".\n')


def index_pairs_by_id(report):
    return {row.id: row for row in report.pairs}


class ReviewFixture:
    def __init__(self, root_directory, exit_stack, model, model_url):
        self.root_directory = root_directory
        self.exit_stack = exit_stack
        self.model = model
        self.model_url = model_url

    def create_repository(self, files=None):
        return Repository(self.root_directory / uuid4().hex, files or build_receipts_skill())

    async def create_service(self, **config_overrides):
        """Create a ReviewService. All services share one database unless `config_overrides` selects another."""
        defaults = {
            "model": "fake",
            "model_base_url": f"{self.model_url}/v1",
            "model_patience": 0.05,
            "data_dir": self.root_directory / "data",
            "sandbox": "bashkit",
        }
        config = Config(_env_file=None, **defaults | config_overrides)
        database = self.exit_stack.enter_context(closing(Database(config)))
        return await self.exit_stack.enter_async_context(aclosing(ReviewService(config, database)))

    async def run_review(self, revisions, service=None, **request_overrides):
        defaults = {"repository": "1", "pull_request_id": "7", "attempt_id": uuid4().hex, "account": "1"}
        service = service or await self.create_service()
        return await service.run_review(revisions, ReviewRequest(**defaults | request_overrides), lambda stage: None)

    async def generate_report(self, revisions, service=None, **request_overrides):
        review = await self.run_review(revisions, service, **request_overrides)
        return review.report

    @property
    def model_request_count(self):
        return self.model.stats["total"]["requests"]

    @property
    def agent_request_count(self):
        return self.model.stats["agent"]["requests"]
