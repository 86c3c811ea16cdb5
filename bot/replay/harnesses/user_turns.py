"""User turns for an agent that takes a single prompt.

The proxy plays each turn between two of the agent's requests, so the turn is missing from the agent's own history.
"""

from collections.abc import Sequence

from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, TextPart, UserPromptPart


class UserTurnInserter:
    def __init__(self) -> None:
        # The key is the index among the agent's responses, and the first call ID, of the response after the turns.
        self._turns_by_response: dict[tuple[int, str], Sequence[ModelMessage]] = {}

    def store_turns(
        self, agent_history: Sequence[ModelMessage], response: ModelResponse, turns: Sequence[ModelMessage]
    ) -> None:
        """Store the `turns` that took place between `agent_history` and `response`, which calls a tool."""
        response_index = sum(isinstance(message, ModelResponse) for message in agent_history)
        self._turns_by_response[response_index, response.tool_calls[0].tool_call_id] = turns

    def restore_turns(self, agent_history: Sequence[ModelMessage]) -> list[ModelMessage]:
        """Return `agent_history` with the stored turns at their positions."""
        history: list[ModelMessage] = []
        response_index = 0
        for message in agent_history:
            if isinstance(message, ModelResponse):
                if message.tool_calls:
                    history += self._turns_by_response.get((response_index, message.tool_calls[0].tool_call_id), ())
                response_index += 1
            history.append(message)
        return history


def build_turn_messages(answer: str, reply: str, history: Sequence[ModelMessage]) -> list[ModelMessage]:
    """Return the agent's `answer` and the user's `reply`, with the system prompt of `history`."""
    instructions = None
    for message in history:
        if isinstance(message, ModelRequest):
            instructions = message.instructions
    return [
        ModelResponse([TextPart(answer)]),
        ModelRequest([UserPromptPart(reply)], instructions=instructions),
    ]
