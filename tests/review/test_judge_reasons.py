from tests.support.review_fixture import BREAKING_EDIT, build_receipts_skill, build_task, index_pairs_by_id


async def test_the_judges_reason_reaches_the_evidence_also_from_stored_grades(review_fixture):
    task = build_task("lunch", assertions=['Says "VAT"'])
    revisions = review_fixture.create_repository(build_receipts_skill(tasks=[task])).create_pull_request(BREAKING_EDIT)
    for _ in range(2):
        report = await review_fixture.generate_report(revisions)
        assert "lacks" in index_pairs_by_id(report)["receipts/lunch"].example.grader_reason
    assert report.reused_replay_count > 0
