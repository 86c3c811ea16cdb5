"""The harness for external agents: runs the agent in bubblewrap and serves it a dedicated proxy."""

import asyncio
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

from bot.domain.errors import ProviderError
from bot.domain.policy import Policy
from bot.domain.replays import StopReason
from bot.replay.harnesses.external_agent import ExternalAgent, LaunchSpec
from bot.replay.harnesses.http_server import HttpServer
from bot.replay.harnesses.proxy import AgentProxy
from bot.replay.harnesses.transcript_recorder import TranscriptRecorder
from bot.replay.session import ReplaySession
from bot.replay.skill_loading import SkillLoadError
from bot.sandbox import CommandResult
from bot.sandbox.socket_channel import SocketChannel

# Only a fallback. The proxy enforces the policy's timeout, because only it can exclude waits for the provider.
SANDBOX_TIMEOUT_SECONDS = 6 * 3600


@dataclass(frozen=True)
class SandboxedHarness:
    agent: ExternalAgent
    policy: Policy

    async def run_task(self, session: ReplaySession) -> tuple[str, StopReason]:
        for skill in session.offered_skills:
            session.workspace.add_skill(skill)
        launch_spec = await self.agent.build_launch_spec(session, self.policy)
        recorder = TranscriptRecorder(session, launch_spec)
        with closing(SocketChannel()) as channel:
            proxy = AgentProxy(session, recorder, self.policy, channel.stop_command)
            try:
                result = await self._run_agent(launch_spec, proxy, channel)
            except ExceptionGroup as group:
                raise _get_first_exception(group) from None
        session.workspace.apply_result(result)
        if recorder.load_error:
            raise SkillLoadError(recorder.load_error)
        if proxy.stop_reason:
            return recorder.answer, proxy.stop_reason
        _check_exit_code(result)
        if recorder.is_preload_pending:
            raise SkillLoadError(f"The agent exited before it loaded the skill: {result.output.strip()}")
        agent_result = self.agent.parse_output(result.output)
        if agent_result is None:
            return recorder.answer, StopReason.FINISHED
        for skill_name in agent_result.chosen_skills:
            session.record_choice(skill_name)
        return agent_result.answer, agent_result.stop_reason

    async def _run_agent(self, launch_spec: LaunchSpec, proxy: AgentProxy, channel: SocketChannel) -> CommandResult:
        async def serve_proxy() -> None:
            server = HttpServer(proxy.handle_request, partial(proxy.stop_replay, StopReason.OUT_OF_STEPS))
            await server.serve_forever(await channel.receive_listener())

        sandbox = replace(self.agent.executable.sandbox, channel=channel)
        workspace, tool_mocks = proxy.session.workspace, proxy.session.tool_mocks
        skill_file_by_path = workspace.skill_files | {file.path: file for file in launch_spec.replaced_skill_files}
        async with asyncio.TaskGroup() as group:
            background_tasks = (group.create_task(serve_proxy()), group.create_task(proxy.enforce_timeout()))
            result = await sandbox.run_command(
                launch_spec.command,
                workspace=list(workspace.files.values()),
                skills=list(skill_file_by_path.values()),
                external_handler=proxy.handle_external_command,
                stdin=launch_spec.stdin.encode(errors="replace"),
                timeout=SANDBOX_TIMEOUT_SECONDS,
                declared_prefixes=tool_mocks.declared_prefixes,
                local_call_observer=tool_mocks.record_local_command,
            )
            for background_task in background_tasks:
                background_task.cancel()
        return result


def _check_exit_code(result: CommandResult) -> None:
    if result.exit_code:
        output_tail = " ".join(result.output.split())[-300:]
        raise ProviderError(f"The agent exited with code {result.exit_code}, so nothing was measured: {output_tail}")


def _get_first_exception(error: Exception) -> Exception:
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    return error
