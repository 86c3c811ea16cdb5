"""Replays a pair's task with the skills of one side."""

import asyncio
import shlex
from collections import defaultdict
from functools import cached_property

from bot.config import Config
from bot.domain.cache import AsyncCache
from bot.domain.plan import Pair
from bot.domain.policy import Policy
from bot.domain.replays import Call, StopReason, Transcript
from bot.domain.settings import Settings
from bot.domain.skills import SkillSet
from bot.domain.tasks import Task
from bot.domain.usage import UsageCallback
from bot.llm.endpoints import compute_server_digest, get_agent_model
from bot.llm.registry import ModelRegistry
from bot.replay.agent_model import AgentModel
from bot.replay.builtin_tools import LOAD_SKILL, MAX_RECORDED_RESULT_LENGTH
from bot.replay.harness import BUILTIN_VERSION, Harness
from bot.replay.live_reads import LiveReader
from bot.replay.role_model import RoleModel
from bot.replay.session import ReplaySession
from bot.replay.simulated_user import SimulatedUser
from bot.replay.simulator import Simulator
from bot.replay.skill_loading import SkillLoadError
from bot.replay.skill_variables import build_variables
from bot.replay.tool_mocks import ToolMockDispatcher
from bot.replay.workspace import InitialState, Workspace, run_setup_commands
from bot.sandbox import Sandbox

# A review that reuses only stored replays needs no harness, nor the model libraries that harnesses import.
lazy from bot.replay.builtin_agent import BuiltinAgent
lazy from bot.replay.harnesses import find_external_agent
lazy from bot.replay.harnesses.sandboxed_harness import SandboxedHarness


def build_policy(config: Config, settings: Settings, sandbox: Sandbox) -> Policy:
    model = get_agent_model(config)
    return Policy(
        id=settings.policy.id,
        harness=BUILTIN_VERSION if config.harness == "builtin" else find_external_agent(config, sandbox).version,
        model=model,
        steps=settings.policy.steps,
        timeout=settings.policy.timeout,
        sandbox=sandbox.name,
        temperature=settings.policy.temperature,
        max_tokens=settings.policy.max_tokens,
        judge=config.judge_model or model,
        strong_judge=config.strong_judge_model,
        server=compute_server_digest(config),
    )


class ReplayRunner:
    """Runs replays under one policy. Create one instance per review."""

    def __init__(
        self,
        config: Config,
        models: ModelRegistry,
        sandbox: Sandbox,
        policy: Policy,
        cache: AsyncCache,
        record_usage: UsageCallback,
    ) -> None:
        self._config = config
        self._models = models
        self._sandbox = sandbox
        self._policy = policy
        self._record_usage = record_usage
        self._live_reader = LiveReader(config.live_hosts, cache)
        self._role_model = RoleModel(models, cache, record_usage)
        self._state_by_task_digest: dict[str, InitialState] = {}
        self._setup_lock_by_task_digest: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    @cached_property
    def _harness(self) -> Harness:
        """The harness, created before the first replay's timer starts so that import time does not count."""
        self._models.load_clients()
        if self._config.harness == "builtin":
            return BuiltinAgent(self._policy)
        return SandboxedHarness(find_external_agent(self._config, self._sandbox), self._policy)

    async def run_replay(self, pair: Pair, skills: SkillSet) -> Transcript:
        """Run the agent once on `pair.task` with `skills`. Raises ProviderError or LiveReadError."""
        session = await self._create_session(pair, skills)
        if pair.task.command:
            return await _run_task_command(session)
        # The model sees each offered skill's body or description.
        session.workspace.accessed_paths.update(
            skill.manifest_file.path for skill in session.offered_skills if skill.manifest_file
        )
        try:
            answer, stop_reason = await self._harness.run_task(session)
        except SkillLoadError as error:
            session.tool_mocks.steps.append(Call(LOAD_SKILL.name, "{}", str(error)[:MAX_RECORDED_RESULT_LENGTH]))
            answer, stop_reason = "", StopReason.SKILL_NOT_LOADED
        return session.build_transcript(answer, stop_reason)

    async def _create_session(self, pair: Pair, skills: SkillSet) -> ReplaySession:
        task = pair.task
        live_bodies = await self._live_reader.fetch_bodies(pair)
        tool_mocks = ToolMockDispatcher(task, live_bodies, Simulator(self._role_model, task))
        return ReplaySession(
            task=task,
            skills=skills,
            model=AgentModel(self._models, self._policy, self._record_usage),
            user=SimulatedUser(self._role_model, task),
            tool_mocks=tool_mocks,
            workspace=Workspace(task, await self._get_initial_state(task), self._sandbox, tool_mocks),
        )

    async def _get_initial_state(self, task: Task) -> InitialState:
        """Run the set-up commands of `task` once, for all of its replays in this review."""
        async with self._setup_lock_by_task_digest[task.digest]:
            if task.digest not in self._state_by_task_digest:
                self._state_by_task_digest[task.digest] = await run_setup_commands(task, self._sandbox)
        return self._state_by_task_digest[task.digest]


async def _run_task_command(session: ReplaySession) -> Transcript:
    """Run `session.task.command` instead of an agent, with the skill's `CLAUDE_...` variables in its environment.

    The answer is the command's output, followed by the line `Exit code N.`
    """
    script_lines = []
    if skill := session.skills.loaded:
        session.workspace.add_skill(skill)
        script_lines = [f"export {name}={shlex.quote(value)}" for name, value in build_variables(skill).items()]
    result = await session.workspace.run_command("\n".join([*script_lines, session.task.command]))
    answer = f"{result.output.removesuffix('\n')}\nExit code {result.exit_code}.".removeprefix("\n")
    return session.build_transcript(answer, StopReason.OUT_OF_TIME if result.timed_out else StopReason.FINISHED)
