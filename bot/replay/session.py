"""The state of one replay, which every harness works on."""

from dataclasses import dataclass, field, replace

from bot.domain.replays import StopReason, Transcript, UserMessage
from bot.domain.skills import Skill, SkillSet
from bot.domain.tasks import Task
from bot.replay.agent_model import AgentModel
from bot.replay.simulated_user import SimulatedUser
from bot.replay.tool_mocks import ToolMockDispatcher
from bot.replay.workspace import Workspace


@dataclass(frozen=True)
class ReplaySession:
    task: Task
    skills: SkillSet
    model: AgentModel
    user: SimulatedUser
    tool_mocks: ToolMockDispatcher
    workspace: Workspace
    chosen_skills: list[str] = field(default_factory=list)

    @property
    def offered_skills(self) -> tuple[Skill, ...]:
        return (self.skills.loaded, *self.skills.catalog) if self.skills.loaded else self.skills.catalog

    def record_choice(self, skill_name: str) -> None:
        if skill_name not in self.chosen_skills:
            self.chosen_skills.append(skill_name)

    async def request_user_turn(self, answer: str) -> str | None:
        """Return the user's reply to the agent's `answer` and record both, or return None. Raises ProviderError."""
        reply = await self.user.get_reply(answer)
        if reply is not None:
            self.tool_mocks.steps.extend([answer, UserMessage(reply)])
        return reply

    def build_transcript(self, answer: str, stop_reason: StopReason) -> Transcript:
        return replace(
            self.workspace.build_transcript(),
            steps=tuple(self.tool_mocks.steps),
            answer=answer,
            stop_reason=stop_reason,
            chosen_skills=tuple(self.chosen_skills),
            token_count=self.model.token_count,
            model_call_count=self.model.call_count,
        )
