"""The fake model's HTTP server: fault injection, latency, usage statistics and the prefix cache."""

import asyncio
import json
from collections import Counter, defaultdict
from dataclasses import asdict, replace

from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from demo.model import protocols, role_handlers
from demo.model.agent import generate_agent_reply
from demo.model.chat import ChatReply, ChatRequest, TokenCounts
from demo.model.options import FakeModelOptions
from demo.model.seeded_random import derive_seed, sample_uniform

CHARACTERS_PER_TOKEN = 4
CACHE_BLOCK_CHARACTERS = 128  # real providers cache only prefixes of 1,000 tokens or more
_ANTHROPIC_PATH = "/v1/messages"
_ENCODER_BY_PATH = {
    "/v1/chat/completions": protocols.encode_chat_completion,
    "/v1/responses": protocols.encode_openai_response,
    _ANTHROPIC_PATH: protocols.encode_anthropic_message,
}
# Fields of FakeModelOptions. The answer faults have status 200.
_ANSWER_FAULT_NAMES = ("empty", "aborted", "truncated")
_RANDOM_ERROR_NAMES = ("quota", "rate_limit", "server_error", "hang", *_ANSWER_FAULT_NAMES)


class FakeModelServer(Starlette):
    def __init__(self, options: FakeModelOptions | None = None) -> None:
        self.options = options or FakeModelOptions()
        self.stats: defaultdict[str, Counter[str]] = defaultdict(Counter)  # keys: each role, "total" and "faults"
        self._seed_use_counts: Counter[str] = Counter()
        self._prefix_hashes: set[int] = set()
        routes = [Route(path, self._handle_completion, methods=["POST"]) for path in _ENCODER_BY_PATH]
        routes.append(Route("/stats", self._handle_stats, methods=["GET", "DELETE"]))
        routes.append(Route("/options", self._handle_options, methods=["GET", "PATCH"]))
        super().__init__(routes=routes, exception_handlers={ClientDisconnect: lambda request, error: Response()})

    async def _handle_stats(self, request: Request) -> Response:
        if request.method == "DELETE":
            self.stats.clear()
        zero_counts = {"requests": 0, "tokens": 0, "cached_tokens": 0}
        counts = {role: zero_counts | self.stats[role] for role in ("total", *role_handlers.ROLES)}
        return JSONResponse(counts | {"faults": self.stats["faults"]})

    async def _handle_options(self, request: Request) -> Response:
        if request.method == "PATCH":
            self.options = replace(self.options, **await request.json())
        return JSONResponse(asdict(self.options))

    async def _handle_completion(self, request: Request) -> Response:
        body = await request.json()
        chat = protocols.parse_request(body)
        texts = [chat.system, *chat.user_texts, *chat.tool_results, *chat.later_turns]
        input_text = "\n".join([json.dumps(body.get("tools")), *texts])
        input_tokens = len(input_text) // CHARACTERS_PER_TOKEN
        error_name = self._select_error(request, input_text, input_tokens)
        if error_name:
            self.stats["faults"][error_name] += 1
        if error_name and error_name not in _ANSWER_FAULT_NAMES:
            return await self._respond_with_error(request, error_name, input_tokens)

        role = role_handlers.detect_role(chat, request.headers.get("x-referee-role", ""))
        reply = self._generate_reply(role, chat)
        if error_name:
            reply = ChatReply("" if error_name == "empty" else reply.text[: len(reply.text) // 2])
        is_anthropic = request.url.path == _ANTHROPIC_PATH
        cached_tokens = 0
        # Anthropic caches only requests that set a cache breakpoint.
        if not is_anthropic or b'"cache_control"' in await request.body():
            cached_tokens = self._count_cached_tokens(input_text)
        output_tokens = len(reply.text or json.dumps(reply.arguments)) // CHARACTERS_PER_TOKEN + 1
        for stats_key in (role, "total"):
            self.stats[stats_key].update(requests=1, tokens=input_tokens + output_tokens, cached_tokens=cached_tokens)

        await asyncio.sleep(self.options.latency)
        encode_reply = _ENCODER_BY_PATH[request.url.path]
        payload = encode_reply(body["model"], reply, TokenCounts(input_tokens, cached_tokens, output_tokens))
        if error_name in ("aborted", "truncated"):
            protocols.apply_finish_fault(payload, error_name)
        if is_anthropic and body.get("stream"):
            return Response(protocols.encode_anthropic_stream(payload), media_type="text/event-stream")
        return JSONResponse(payload)

    def _derive_request_seed(self, *request_parts: str) -> str:
        """Return a seed that differs on each call with the same `request_parts` and is independent of other calls."""
        base_seed = derive_seed(self.options.seed, *request_parts)
        self._seed_use_counts[base_seed] += 1
        return derive_seed(base_seed, self._seed_use_counts[base_seed])

    def _generate_reply(self, role: str, chat: ChatRequest) -> ChatReply:
        if chat.call_ids:
            seed = chat.call_ids[0].split("_")[1]  # embedded by generate_agent_reply
        else:
            seed = self._derive_request_seed(chat.system, *chat.user_texts, *chat.later_turns)
        if role != "agent":
            return ChatReply(role_handlers.generate_role_answer(role, chat.prompt, seed, self.options.judge_flip))
        return generate_agent_reply(chat, seed, self.options.noise)

    def _select_error(self, request: Request, input_text: str, input_tokens: int) -> str | None:
        """Return the name of the option that makes `request` fail, or None if it succeeds."""
        if self.options.key and _get_api_key(request) != self.options.key:
            return "key"
        if 0 < self.options.context < input_tokens:
            return "context"
        error_rates = {name: getattr(self.options, name) for name in _RANDOM_ERROR_NAMES}
        if not any(error_rates.values()):
            return None
        seed = self._derive_request_seed("fault", input_text)
        for name, rate in error_rates.items():
            if sample_uniform(seed, name) < rate:
                return name
        return None

    async def _respond_with_error(self, request: Request, error_name: str, input_tokens: int) -> Response:
        if error_name == "hang":
            await request.receive()  # The body has been read, so the next ASGI message is the disconnect.
            return Response()
        is_anthropic = request.url.path == _ANTHROPIC_PATH
        errors = protocols.ANTHROPIC_ERRORS if is_anthropic else protocols.OPENAI_ERRORS
        status, error_type, template = errors[error_name]
        message = template.format(key=_get_api_key(request), limit=self.options.context, tokens=input_tokens)
        error = {"type": error_type, "message": message}
        headers = {}
        if error_name == "rate_limit" and self.options.retry_after:
            headers["retry-after"] = f"{self.options.retry_after:g}"
        if is_anthropic:
            return JSONResponse({"type": "error", "error": error}, status, headers)
        return JSONResponse({"error": error | {"code": error_type, "param": None}}, status, headers)

    def _count_cached_tokens(self, input_text: str) -> int:
        """Add `input_text` to the prefix cache, and return the token count of its longest previously cached prefix."""
        prefix_hash = 0
        hit_count = 0
        for end in range(CACHE_BLOCK_CHARACTERS, len(input_text) + 1, CACHE_BLOCK_CHARACTERS):
            prefix_hash = hash((prefix_hash, input_text[end - CACHE_BLOCK_CHARACTERS : end]))
            if prefix_hash in self._prefix_hashes:
                hit_count += 1
            self._prefix_hashes.add(prefix_hash)
        return hit_count * CACHE_BLOCK_CHARACTERS // CHARACTERS_PER_TOKEN


def _get_api_key(request: Request) -> str:
    return request.headers.get("x-api-key") or request.headers.get("authorization", "").removeprefix("Bearer ")
