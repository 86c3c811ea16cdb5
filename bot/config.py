"""The operator's settings, from the environment or `.env`. Each field is REFEREE_ and its name in capitals."""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from bot.domain.errors import RefereeError
from bot.domain.usage import Budget, Price

ENVIRONMENT_PREFIX = "REFEREE_"
STATIC_ONLY_MODEL = "none"
_PRICE_AMOUNT = re.compile(r"\s*\$?(\d+\.?\d*|\.\d+)\s*")


def _split_words(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _parse_price(value: object) -> object:
    if not isinstance(value, str):
        return value
    matches = [_PRICE_AMOUNT.fullmatch(text) for text in value.split("/")]
    amounts = [float(match[1]) for match in matches if match]
    if len(amounts) != len(matches) or len(amounts) not in (2, 3):
        raise ValueError("expected INPUT/OUTPUT or INPUT/OUTPUT/CACHED_INPUT in USD per million tokens, as in 0.8/4")
    input_price, output_price, *cached_prices = amounts
    return Price(input_price, output_price, cached_prices[0] if cached_prices else input_price)


_PriceSetting = Annotated[Price | None, NoDecode, BeforeValidator(_parse_price)]


class Config(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=ENVIRONMENT_PREFIX,
        env_file=".env",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
        frozen=True,
    )

    # Models
    model: str | None = None
    model_base_url: str | None = None
    model_api_key: SecretStr | None = None
    judge_model: str | None = None
    strong_judge_model: str | None = None
    model_price: _PriceSetting = None
    judge_model_price: _PriceSetting = None
    strong_judge_model_price: _PriceSetting = None
    model_timeout: float = Field(default=180, gt=0)  # seconds until a silent connection counts as an error
    model_patience: float = Field(default=30, ge=0)  # seconds for which errors are retried
    dotenv_variables: dict[str, SecretStr] = {}  # the other variables of `.env`, by their lower-case names

    # Replays
    harness: Literal["builtin", "claude-code", "codex", "command"] = "builtin"
    harness_command: str | None = None
    sandbox: Literal["auto", "bubblewrap", "bashkit"] = "auto"
    sandbox_python: Path | None = None
    live_hosts: Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split_words)] = ()
    concurrency: int = Field(default=16, ge=1)

    # Budgets
    review_replays: int = Field(default=Budget.replays, ge=0)
    review_tokens: int = Field(default=Budget.tokens, ge=0)
    review_usd: float = Field(default=Budget.usd, ge=0)
    daily_replays: int = Field(default=20_000, ge=0)
    daily_tokens: int = Field(default=50_000_000, ge=0)
    daily_usd: float = Field(default=50, ge=0)

    # Storage
    data_dir: Path = Field(default_factory=lambda: Path.home() / ".local/share/skill-referee")
    database_url: SecretStr | None = None
    retention_days: int = Field(default=30, ge=1)

    # The App
    app_id: str | None = None
    private_key: SecretStr | None = None
    private_key_path: Path | None = None
    webhook_secret: SecretStr | None = None
    client_id: str | None = None
    client_secret: SecretStr | None = None
    github_api_url: str = "https://api.github.com"
    public_url: str | None = None
    review_slots: int = Field(default=32, ge=1)
    notice: str = ""
    metrics_token: SecretStr | None = None
    retry_delay: float = Field(default=60, ge=0)  # seconds until the first retry after an outage; 0 disables retries

    @model_validator(mode="before")
    @classmethod
    def _collect_dotenv_variables(cls, values: dict[str, Any]) -> dict[str, Any]:
        unknown_names = values.keys() - cls.model_fields.keys()
        return values | {"dotenv_variables": {name: str(values[name]) for name in unknown_names}}

    def get_provider_variable(self, name: str) -> str:
        """Return the value of a variable without the prefix, such as OPENAI_API_KEY, or "" if it is not set."""
        return os.environ.get(name) or self.dotenv_variables.get(name.lower(), SecretStr("")).get_secret_value()

    @property
    def is_static_only(self) -> bool:
        """Whether the operator chose to run only static checks. An unset `model` is an error, not that choice."""
        return (self.model or "").strip().lower() == STATIC_ONLY_MODEL

    @property
    def review_budget(self) -> Budget:
        return Budget(self.review_replays, self.review_tokens, self.review_usd)

    @property
    def daily_budget(self) -> Budget:
        return Budget(self.daily_replays, self.daily_tokens, self.daily_usd)


def load_config() -> Config:
    """Read the settings. A `.env` that git tracks is ignored: a pull request could redirect the key."""
    command = ["git", "ls-files", "--error-unmatch", ":(icase).env"]
    is_tracked = Path(".env").exists() and subprocess.run(command, capture_output=True).returncode == 0
    if is_tracked:
        print("referee: .env is tracked by git, so it is not read.", file=sys.stderr)
    try:
        return Config(_env_file=None) if is_tracked else Config()
    except ValidationError as error:
        messages = (
            f"{ENVIRONMENT_PREFIX}{str(detail['loc'][0]).upper()}: {detail['msg']}" for detail in error.errors()
        )
        raise RefereeError("; ".join(messages)) from None
