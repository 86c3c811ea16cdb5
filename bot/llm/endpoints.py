"""Resolves a model name to its provider, base URL, API key and price, without importing any provider's SDK."""

import re
from dataclasses import dataclass
from importlib.util import find_spec
from urllib.parse import urlsplit

from pydantic import SecretStr

from bot.config import Config
from bot.domain.digest import compute_digest
from bot.domain.errors import RefereeError
from bot.domain.usage import Price
from bot.llm.providers import (
    COMPATIBLE_PROVIDER,
    COMPATIBLE_SPEC,
    GATEWAY_PREFIX,
    REPLACEMENT_BY_LOGIN_PROVIDER,
    SPEC_BY_PROVIDER,
    ProviderSpec,
)

BASE_URL_VARIABLE = "REFEREE_MODEL_BASE_URL"
API_KEY_VARIABLE = "REFEREE_MODEL_API_KEY"
_URL_CREDENTIALS_OR_QUERY = re.compile(r"(?<=://)[^/]*@|\?.*")
_VALID_API_KEY = re.compile(r"\s*[!-~]+\s*")
# Ollama's name for a Mistral model, whose tag is no model of the provider `mistral`.
_OLLAMA_MISTRAL_NAME = re.compile(r"mistral:(?:latest|instruct|text|v?\d.*)")


@dataclass(frozen=True)
class Endpoint:
    provider: str  # a key of SPEC_BY_PROVIDER, or COMPATIBLE_PROVIDER
    model: str  # without the provider prefix
    base_url: str | None  # None for the provider's default
    base_url_variable: str  # the environment variable that error messages name
    api_key: SecretStr | None
    api_key_variable: str  # if `api_key` is None, every variable that could supply it
    price: Price | None

    @property
    def spec(self) -> ProviderSpec:
        return SPEC_BY_PROVIDER.get(self.provider, COMPATIBLE_SPEC)

    @property
    def has_custom_url(self) -> bool:
        """Whether `base_url` is REFEREE_MODEL_BASE_URL, which must receive none of the provider's own credentials."""
        return bool(self.base_url) and self.base_url_variable == BASE_URL_VARIABLE


def get_agent_model(config: Config) -> str:
    if config.is_static_only:
        raise RefereeError("REFEREE_MODEL is none, and this command needs a model. `referee lint` needs none.")
    if not config.model:
        raise RefereeError(
            "No model is set. Set REFEREE_MODEL to PROVIDER:MODEL, as in anthropic:claude-haiku-4-5, "
            "or to a model's name with REFEREE_MODEL_BASE_URL for an OpenAI-compatible server."
        )
    return config.model


def resolve_endpoints(config: Config) -> dict[str, Endpoint]:
    """Return the endpoint of each configured model, by its name. Raise RefereeError for an invalid name or URL."""
    model_names = (get_agent_model(config), config.judge_model, config.strong_judge_model)
    return {name: resolve_endpoint(config, name) for name in model_names if name}


def compute_server_digest(config: Config) -> str:
    """Return a digest of the models' effective base URLs without credentials and queries, or "" if none has one.

    The digest distinguishes models that have the same name on different servers.
    """
    endpoints = resolve_endpoints(config).values()
    urls = [_URL_CREDENTIALS_OR_QUERY.sub("", endpoint.base_url or "").rstrip("/") for endpoint in endpoints]
    if len(set(urls)) > 1:
        return compute_digest(*urls)
    return compute_digest(urls[0]) if urls[0] else ""


def resolve_endpoint(config: Config, model_name: str) -> Endpoint:
    """Return the endpoint for `model_name`. Raise RefereeError for an invalid name or URL.

    REFEREE_MODEL_BASE_URL and REFEREE_MODEL_API_KEY apply to the provider of REFEREE_MODEL and to names without a
    provider. A provider's own key variables are never read for REFEREE_MODEL_BASE_URL.
    """
    provider, model = _parse_model_name(model_name)
    agent_provider, _ = _parse_model_name(get_agent_model(config))
    spec = SPEC_BY_PROVIDER.get(provider, COMPATIBLE_SPEC)
    url_variables, key_variables = spec.url_variables, spec.key_variables
    if provider in (agent_provider, COMPATIBLE_PROVIDER):
        url_variables = (BASE_URL_VARIABLE, *url_variables)
        key_variables = (API_KEY_VARIABLE,) if config.model_base_url else (API_KEY_VARIABLE, *key_variables)
    url_variable, base_url = _read_first_variable(config, url_variables)
    key_variable, api_key = _read_first_variable(config, key_variables)

    if base_url and not _is_http_url(base_url):
        raise RefereeError(f"{url_variable} must be an http:// or https:// address.")
    if not base_url and provider == COMPATIBLE_PROVIDER:
        raise RefereeError(_describe_unknown_provider(model_name))
    if not base_url and spec.requires_url:
        raise RefereeError(f"The model {model_name} has no server address. Set {url_variable or BASE_URL_VARIABLE}.")
    if base_url and provider == COMPATIBLE_PROVIDER and urlsplit(base_url).hostname == "openrouter.ai":
        provider = "openrouter"
    secret_key = SecretStr(api_key) if api_key else None
    return Endpoint(provider, model, base_url, url_variable, secret_key, key_variable, _get_price(config, model_name))


def check_endpoint(model_name: str, endpoint: Endpoint) -> None:
    """Raise RefereeError if a request to `endpoint` lacks a package or a valid API key."""
    extra = endpoint.spec.extra
    if extra and not _is_installed(extra.module):
        raise RefereeError(
            f"The model {model_name} needs the extra `{extra.name}`, which is not installed. "
            f"In a clone of Skill Referee, run: pip install '.[{extra.name}]'"
        )
    if not endpoint.api_key and endpoint.spec.requires_key and not endpoint.has_custom_url:
        raise RefereeError(f"The model {model_name} has no key. Set {endpoint.api_key_variable}.")
    if endpoint.api_key and not _VALID_API_KEY.fullmatch(endpoint.api_key.get_secret_value()):
        raise RefereeError(
            f"{endpoint.api_key_variable} contains a space or a character that is not printable ASCII. Copy it again."
        )


def _parse_model_name(model_name: str) -> tuple[str, str]:
    """Split off the provider prefix. Only a known prefix counts, because a name can contain a colon: `llama3:8b`."""
    prefix, _, model = model_name.partition(":")
    if model and prefix in SPEC_BY_PROVIDER and not _OLLAMA_MISTRAL_NAME.fullmatch(model_name):
        return prefix, model
    return COMPATIBLE_PROVIDER, model_name


def _read_first_variable(config: Config, names: tuple[str, ...]) -> tuple[str, str | None]:
    """Return the first of `names` that is set and its value, or else all `names` joined with "or", and None."""
    own_values = {
        BASE_URL_VARIABLE: config.model_base_url,
        API_KEY_VARIABLE: config.model_api_key and config.model_api_key.get_secret_value(),
    }
    for name in names:
        if value := own_values.get(name, config.get_provider_variable(name)):
            return name, str(value)
    return " or ".join(names), None


def _get_price(config: Config, model_name: str) -> Price | None:
    for name, price in (
        (config.model, config.model_price),
        (config.judge_model, config.judge_model_price),
        (config.strong_judge_model, config.strong_judge_model_price),
    ):
        if name == model_name and price:
            return price
    return None


def _describe_unknown_provider(model_name: str) -> str:
    prefix = model_name.partition(":")[0]
    if replacement := REPLACEMENT_BY_LOGIN_PROVIDER.get(prefix):
        return f"The provider {prefix} uses a personal login, which is not supported. Write {replacement}:MODEL."
    providers = ", ".join(name for name in SPEC_BY_PROVIDER if not name.startswith(GATEWAY_PREFIX))
    return (
        f"The model {model_name} names no known provider. Set REFEREE_MODEL_BASE_URL to an OpenAI-compatible server, "
        f"or write PROVIDER:MODEL with one of {providers}. Gemini is google, and Vertex AI is google-cloud."
    )


def _is_installed(module_name: str) -> bool:
    try:
        return find_spec(module_name) is not None
    except ModuleNotFoundError:  # The parent package of `module_name` is missing.
        return False


def _is_http_url(url: str) -> bool:
    if not url.lower().startswith(("http://", "https://")):
        return False
    try:
        parts = urlsplit(url)
        return parts.port != 0 and bool(parts.hostname)  # Reading an invalid port raises ValueError.
    except ValueError:
        return False
