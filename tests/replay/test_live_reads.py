import asyncio

import pytest
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.routing import Route

from bot.domain.errors import LiveReadError
from bot.domain.plan import Pair
from bot.domain.tasks import Task, Tool
from bot.replay.live_reads import MAX_BODY_BYTES, LiveReader

SKILL_BODY = 'Call `fx.get_rate`. Say "{result}".'


class RateServer(Starlette):
    def __init__(self):
        self.rate = "1.08"
        self.request_count = 0
        super().__init__(routes=[Route("/{page}", self.serve_page)])

    async def serve_page(self, request):
        self.request_count += 1
        match request.path_params["page"]:
            case "rate":
                return PlainTextResponse(self.rate)
            case "moved":
                return RedirectResponse(request.query_params.get("to", "/moved"))
            case "huge":
                return PlainTextResponse("x" * (MAX_BODY_BYTES + 1))
            case "unresponsive":
                await request.body()
                await request.receive()
        return PlainTextResponse("Down", 503)


def build_live_task(url):
    return Task("t", "Go.", tools=(Tool("fx.get_rate", live=url),))


@pytest.fixture
async def source(replay_fixture):
    source = RateServer()
    source.url = await replay_fixture.serve_app(source)
    await replay_fixture.start_model_server(live_hosts=source.url.removeprefix("http://"))
    return source


async def test_a_source_is_fetched_once_per_review_and_cached_per_pair(replay_fixture, source):
    task = build_live_task(f"{source.url}/moved?to=/rate")
    transcripts = await asyncio.gather(*(replay_fixture.run_replay(SKILL_BODY, task, key) for key in "aab"))
    assert ({transcript.answer for transcript in transcripts}, source.request_count) == ({"1.08"}, 2)
    assert transcripts[0].calls[0].live
    source.rate = "1.12"
    replay_fixture.start_new_review()
    assert [(await replay_fixture.run_replay(SKILL_BODY, task, key)).answer for key in "ac"] == ["1.08", "1.12"]


@pytest.mark.parametrize("redirected", [False, True])
async def test_a_host_that_is_not_listed_gets_no_request(replay_fixture, source, redirected):
    unlisted_server = RateServer()
    url = f"{await replay_fixture.serve_app(unlisted_server)}/rate"
    with pytest.raises(LiveReadError, match="not in REFEREE_LIVE_HOSTS"):
        await replay_fixture.run_replay(
            SKILL_BODY, build_live_task(f"{source.url}/moved?to={url}" if redirected else url)
        )
    assert unlisted_server.request_count == 0


async def test_no_host_is_listed_by_default(replay_fixture, source):
    await replay_fixture.start_model_server()
    with pytest.raises(LiveReadError, match="not in REFEREE_LIVE_HOSTS"):
        await replay_fixture.run_replay(SKILL_BODY, build_live_task(f"{source.url}/rate"))
    assert source.request_count == 0


@pytest.mark.parametrize(
    ("page", "expected_error"), [("down", "503"), ("huge", "1,000,000 bytes"), ("moved", "redirects")]
)
async def test_a_failed_read_makes_no_model_call_and_is_retried_by_the_next_review(
    replay_fixture, source, page, expected_error
):
    request_counts = []
    for is_new_review in (False, False, True):
        if is_new_review:
            replay_fixture.start_new_review()
        with pytest.raises(LiveReadError, match=expected_error):
            await replay_fixture.run_replay(SKILL_BODY, build_live_task(f"{source.url}/{page}"))
        request_counts.append(source.request_count)
    assert request_counts[0] == request_counts[1] < request_counts[2]
    assert replay_fixture.usage.tokens == 0


async def test_an_unresponsive_source_times_out(replay_fixture, source):
    pair = Pair("key", "fx", build_live_task(f"{source.url}/unresponsive"), (), None, None)
    with pytest.raises(LiveReadError, match="took more than"):
        await LiveReader(replay_fixture.config.live_hosts, replay_fixture.get_or_compute, timeout=0.2).fetch_bodies(
            pair
        )


@pytest.mark.parametrize("url", ["rates.txt", "http://127.0.0.1:port/"])
async def test_an_invalid_url_is_rejected(replay_fixture, source, url):
    with pytest.raises(LiveReadError, match="address"):
        await replay_fixture.run_replay(SKILL_BODY, build_live_task(url))
