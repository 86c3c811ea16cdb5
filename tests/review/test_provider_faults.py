import pytest

from bot.domain.outcomes import Outcome, Verdict
from demo.model import FakeModelOptions, FakeModelServer
from tests.support.replay_fixture import serve_app
from tests.support.review_fixture import BREAKING_EDIT, HARMLESS_EDIT


@pytest.mark.parametrize("fault_name", ["empty", "aborted"])
async def test_a_faulty_answer_is_an_error_and_is_not_stored(review_fixture, fault_name):
    revisions = review_fixture.create_repository().create_pull_request(BREAKING_EDIT)
    review_fixture.model.options = FakeModelOptions(**{fault_name: 1})
    report = await review_fixture.generate_report(revisions)
    assert report.verdict not in (Verdict.PASS, Verdict.BLOCK)
    assert Outcome.ERROR in {row.outcome for row in report.rows}

    review_fixture.model.options = FakeModelOptions()
    report = await review_fixture.generate_report(revisions)
    assert (report.verdict, report.reused_replay_count) == (Verdict.BLOCK, 0)


async def test_no_replay_is_reused_after_the_providers_url_variable_changes(review_fixture, monkeypatch):
    revisions = review_fixture.create_repository().create_pull_request(HARMLESS_EDIT)

    async def count_reused_replays(url):
        monkeypatch.setenv("ANTHROPIC_BASE_URL", url)
        service = await review_fixture.create_service(model="anthropic:m", model_base_url=None, model_api_key="dummy")
        report = await review_fixture.generate_report(revisions, service)
        assert report.verdict is Verdict.PASS
        return report.reused_replay_count

    async with serve_app(FakeModelServer()) as other_url:
        urls = (review_fixture.model_url, review_fixture.model_url, other_url)
        assert [await count_reused_replays(url) > 0 for url in urls] == [False, True, False]
