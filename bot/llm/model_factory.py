"""Creates the pydantic-ai provider and model for an endpoint. Only that provider's SDK is imported."""

import os
import re
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from pydantic_ai.exceptions import UserError
from pydantic_ai.models import Model, create_async_httpx2_client, infer_model
from pydantic_ai.providers import Provider, infer_provider_class
lazy from pydantic_ai.providers.gateway import gateway_provider

from bot.domain.errors import RefereeError
from bot.llm.endpoints import Endpoint
from bot.llm.providers import COMPATIBLE_PROVIDER, GATEWAY_PREFIX
lazy from bot.llm.openai_compatible import CompatibleModel, create_compatible_provider

_PLACEHOLDER_API_KEY = "none"  # prevents an SDK from reading a credential from the environment
# The part of a pasted URL that the SDK appends again.
_ROUTE_SUFFIX = re.compile(r"/chat/completions$")
_ROUTE_SUFFIX_BY_PROVIDER = frozendict(
    {"anthropic": re.compile(r"/v1(?:/messages)?$")}
    | dict.fromkeys(("azure", "azure-responses"), re.compile(r"/openai/(?:deployments/.*|responses)$"))
)


def create_model(model_name: str, endpoint: Endpoint) -> Model:
    """Raises RefereeError if the provider lacks a setting of its own, such as a region."""
    try:
        arguments = _build_provider_arguments(endpoint)
        if endpoint.provider == COMPATIBLE_PROVIDER:
            return CompatibleModel(endpoint.model, provider=create_compatible_provider(endpoint.model, **arguments))
        provider = _create_provider(endpoint.provider, arguments)
        # Few servers other than OpenAI's implement the Responses API.
        prefix = "openai-chat" if endpoint.provider == "openai" and endpoint.has_custom_url else endpoint.provider
        return infer_model(f"{prefix}:{endpoint.model}", lambda _: provider)
    except UserError as error:
        raise RefereeError(f"The model {model_name} is not fully configured: {error}") from None


def _create_provider(name: str, arguments: dict[str, Any]) -> Provider[Any]:
    if name.startswith(GATEWAY_PREFIX):
        return gateway_provider(name.removeprefix(GATEWAY_PREFIX), **arguments)
    if name == "bedrock":
        # boto3 reads only AWS_DEFAULT_REGION, and ECS, Lambda and the other SDKs use AWS_REGION.
        arguments = arguments | {"region_name": os.environ.get("AWS_REGION") or None}
    return infer_provider_class(name)(**arguments)


def _build_provider_arguments(endpoint: Endpoint) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    if endpoint.api_key:
        arguments[endpoint.spec.key_parameter] = endpoint.api_key.get_secret_value().strip()
    elif endpoint.has_custom_url:
        arguments[endpoint.spec.key_parameter] = _PLACEHOLDER_API_KEY
    if not endpoint.base_url:
        return arguments

    url = urlsplit(endpoint.base_url)
    path = _ROUTE_SUFFIX_BY_PROVIDER.get(endpoint.provider, _ROUTE_SUFFIX).sub("", url.path.rstrip("/"))
    base_url = url._replace(path=path, query="", fragment="").geturl()
    arguments[endpoint.spec.url_parameter] = url.netloc if endpoint.spec.url_parameter == "api_host" else base_url
    query = dict(parse_qsl(url.query, keep_blank_values=True))
    if endpoint.spec.url_parameter == "azure_endpoint" and "api-version" in query:
        arguments["api_version"] = query.pop("api-version")
    if query and endpoint.spec.extra:
        raise UserError(f"{endpoint.base_url_variable} has a query, which the provider's SDK cannot send.")
    if query:  # The SDKs append each route to the end of a base URL, and therefore to its query.
        arguments["http_client"] = create_async_httpx2_client()
        arguments["http_client"].params = query
    return arguments
