"""Translates pydantic-ai's exceptions to TransientError and ProviderError."""

import re

from pydantic_ai import exceptions

from bot.domain.errors import ContextOverflowError, ProviderError
from bot.llm.endpoints import Endpoint
from bot.llm.retry import TransientError
from bot.text.truncation import truncate_to_length

_MAX_DETAIL_LENGTH = 300
_TOKEN_LIMIT_MESSAGE = re.compile(
    r"max(?:imum)?[_ ]?(?:completion|output|new)?[_ ]?tokens|in the completion", re.IGNORECASE
)


def translate_provider_error(error: Exception, model_name: str, endpoint: Endpoint) -> Exception:
    """Return the exception to raise for `error`.

    A provider's message can contain part of an API key, so it is included only for a rejected request.
    """
    status = getattr(error, "status_code", None)
    if _is_context_overflow(error):
        return ContextOverflowError(f"The request does not fit the context of the model {model_name}.")
    match error:
        case exceptions.ModelQuotaExceededError():
            return ProviderError(
                f"The quota or credit for the model {model_name} is exhausted. Increase it with the provider."
            )
        case exceptions.ModelAuthenticationError():
            credentials = (
                endpoint.api_key_variable if endpoint.api_key or endpoint.has_custom_url else "its credentials"
            )
            return ProviderError(f"The model {model_name} refused the key ({status}). Check {credentials}.")
        case exceptions.ModelNotFoundError():
            return ProviderError(f"The model {model_name} was not found ({status}). Check its name and the base URL.")
        case exceptions.ModelHTTPError(status_code=429):
            message = f"The model {model_name} returned 429, a rate limit."
            return TransientError(message, is_rate_limit=True, retry_after=error.retry_after)
        case exceptions.ModelHTTPError() if error.status_code == 408 or error.status_code >= 500:
            return TransientError(f"The model {model_name} returned {status}.", retry_after=error.retry_after)
        case exceptions.ModelHTTPError() | exceptions.ModelRequestRejectedError() | exceptions.UserError():
            detail = _extract_redacted_detail(error, endpoint)
            return ProviderError(f"The model {model_name} refused the request ({status or 'unsent'}): {detail}")
        case exceptions.ModelConnectionError():
            return TransientError(f"The model {model_name} could not be reached.")
        case exceptions.AgentRunError() | ValueError():
            return TransientError(f"The model {model_name} sent a response that could not be read.")
    error_type = type(error).__name__
    return ProviderError(
        f"The SDK of the model {model_name} raised {error_type}. Check its credentials, region and URL."
    )


def is_token_limit_error(error: Exception) -> bool:
    """Return whether the request that raised `error` might be accepted with a lower `max_tokens`, or with none."""
    is_invalid_request = isinstance(error, exceptions.ModelHTTPError) and error.status_code in (400, 413, 422)
    return is_invalid_request and bool(_TOKEN_LIMIT_MESSAGE.search(str(error)))


def _is_context_overflow(error: Exception) -> bool:
    # pydantic-ai recognizes the overflow errors of hosted providers, but not that of llama.cpp.
    if isinstance(error, exceptions.ModelHTTPError) and error.provider_error_type == "exceed_context_size_error":
        return True
    return isinstance(error, exceptions.ModelContextWindowExceededError)


def _extract_redacted_detail(error: Exception, endpoint: Endpoint) -> str:
    """Return the provider's message in `error`, truncated and without the API key of `endpoint`."""
    body = getattr(error, "body", None) or error
    for field_name in ("error", "message"):
        if isinstance(body, dict):
            body = body.get(field_name, body)
    detail = " ".join(str(body).split())
    if endpoint.api_key:
        detail = detail.replace(endpoint.api_key.get_secret_value().strip(), "[key]")
    return truncate_to_length(detail, _MAX_DETAIL_LENGTH)
