"""The chat providers of pydantic-ai, by the prefix of a model's name.

The table repeats the providers' environment variables, because importing pydantic-ai takes over a second, and a review
of stored results or a dry run needs only the endpoint.
"""

from dataclasses import dataclass, replace

COMPATIBLE_PROVIDER = "compatible"  # any server that implements OpenAI's chat completions API; it has no prefix
GATEWAY_PREFIX = "gateway/"


@dataclass(frozen=True)
class Extra:
    """An optional dependency group in pyproject.toml, and a module that it installs."""

    name: str
    module: str


@dataclass(frozen=True)
class ProviderSpec:
    key_variables: tuple[str, ...] = ()  # in order of precedence
    url_variables: tuple[str, ...] = ()
    extra: Extra | None = None  # None if the provider uses OpenAI's or Anthropic's SDK, which are always installed
    requires_key: bool = True  # False for a local server, or a cloud with its own credential chain
    requires_url: bool = False
    key_parameter: str = "api_key"  # of the provider's constructor
    url_parameter: str = "base_url"


_BEDROCK_EXTRA = Extra("bedrock", "boto3")
_GOOGLE_EXTRA = Extra("google", "google.genai")
_OPENAI = ProviderSpec(("OPENAI_API_KEY",), ("OPENAI_BASE_URL",))
_AZURE = ProviderSpec(
    ("AZURE_OPENAI_API_KEY",), ("AZURE_OPENAI_ENDPOINT",), requires_url=True, url_parameter="azure_endpoint"
)
_GEMINI = ProviderSpec(("GOOGLE_API_KEY", "GEMINI_API_KEY"), ("GOOGLE_GEMINI_BASE_URL",), _GOOGLE_EXTRA)
_GATEWAY = ProviderSpec(
    ("PYDANTIC_AI_GATEWAY_API_KEY", "PAIG_API_KEY"), ("PYDANTIC_AI_GATEWAY_BASE_URL", "PAIG_BASE_URL")
)
_GATEWAY_UPSTREAMS = ("anthropic", "bedrock", "google", "google-cloud", "groq", "openai", "openai-chat")

_DIRECT_SPECS = {
    "alibaba": ProviderSpec(("ALIBABA_API_KEY", "DASHSCOPE_API_KEY")),
    "anthropic": ProviderSpec(("ANTHROPIC_API_KEY",), ("ANTHROPIC_BASE_URL",)),
    "azure": _AZURE,
    "azure-responses": _AZURE,
    "bedrock": ProviderSpec(
        ("AWS_BEARER_TOKEN_BEDROCK",),
        ("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "AWS_ENDPOINT_URL"),
        _BEDROCK_EXTRA,
        requires_key=False,
    ),
    "bedrock-mantle": ProviderSpec(("AWS_BEARER_TOKEN_BEDROCK",), extra=_BEDROCK_EXTRA, requires_key=False),
    "cerebras": ProviderSpec(("CEREBRAS_API_KEY",)),
    "cloudflare": ProviderSpec(("CLOUDFLARE_API_TOKEN",)),
    "cohere": ProviderSpec(("CO_API_KEY",), ("CO_BASE_URL",), Extra("cohere", "cohere")),
    "crusoe": ProviderSpec(("CRUSOE_API_KEY",)),
    "deepseek": ProviderSpec(("DEEPSEEK_API_KEY",)),
    "fireworks": ProviderSpec(("FIREWORKS_API_KEY",)),
    "github-copilot": ProviderSpec(
        ("GITHUB_COPILOT_API_KEY", "GITHUB_COPILOT_API_TOKEN", "COPILOT_GITHUB_TOKEN"),
        ("GITHUB_COPILOT_BASE_URL", "COPILOT_API_URL", "GITHUB_COPILOT_API_BASE"),
    ),
    "google": _GEMINI,
    "google-cloud": ProviderSpec((), ("GOOGLE_VERTEX_BASE_URL",), _GOOGLE_EXTRA, requires_key=False),
    "google-interactions": _GEMINI,
    "groq": ProviderSpec(("GROQ_API_KEY",), ("GROQ_BASE_URL",), Extra("groq", "groq")),
    "heroku": ProviderSpec(("HEROKU_INFERENCE_KEY",), ("HEROKU_INFERENCE_URL",)),
    "huggingface": ProviderSpec(("HF_TOKEN",), extra=Extra("huggingface", "huggingface_hub")),
    "litellm": ProviderSpec(requires_key=False, requires_url=True, url_parameter="api_base"),
    "meta": ProviderSpec(("META_API_KEY",)),
    "mistral": ProviderSpec(("MISTRAL_API_KEY",), extra=Extra("mistral", "mistralai")),
    "moonshotai": ProviderSpec(("MOONSHOTAI_API_KEY",), ("MOONSHOTAI_BASE_URL",)),
    "nebius": ProviderSpec(("NEBIUS_API_KEY",)),
    "ollama": ProviderSpec(("OLLAMA_API_KEY",), ("OLLAMA_BASE_URL",), requires_key=False, requires_url=True),
    "openai": _OPENAI,
    "openai-chat": _OPENAI,
    "openai-responses": _OPENAI,
    "openrouter": ProviderSpec(("OPENROUTER_API_KEY",)),
    "otari": ProviderSpec(("OTARI_API_KEY",), ("OTARI_BASE_URL",)),
    "ovhcloud": ProviderSpec(("OVHCLOUD_API_KEY",)),
    "sambanova": ProviderSpec(("SAMBANOVA_API_KEY",), ("SAMBANOVA_BASE_URL",)),
    "snowflake": ProviderSpec(("SNOWFLAKE_TOKEN",), key_parameter="token"),
    "stav": ProviderSpec(("STAV_API_KEY",), ("STAV_BASE_URL",)),
    "together": ProviderSpec(("TOGETHER_API_KEY",)),
    "vercel": ProviderSpec(("VERCEL_AI_GATEWAY_API_KEY", "VERCEL_OIDC_TOKEN")),
    "vllm": ProviderSpec(("VLLM_API_KEY",), ("VLLM_BASE_URL",), requires_key=False, requires_url=True),
    "xai": ProviderSpec(("XAI_API_KEY",), extra=Extra("xai", "xai_sdk"), url_parameter="api_host"),
    "zai": ProviderSpec(("ZAI_API_KEY",)),
}
SPEC_BY_PROVIDER = frozendict(
    _DIRECT_SPECS
    | {GATEWAY_PREFIX + name: replace(_GATEWAY, extra=_DIRECT_SPECS[name].extra) for name in _GATEWAY_UPSTREAMS}
)
COMPATIBLE_SPEC = ProviderSpec(requires_key=False, requires_url=True)

# Providers that use a person's login on the host, by the provider that serves the same models with an API key.
# `claude-agent` would also run Claude Code outside the sandbox.
REPLACEMENT_BY_LOGIN_PROVIDER = frozendict(
    {"claude-agent": "anthropic", "openai-chatgpt": "openai", "openai-codex": "openai"}
)
