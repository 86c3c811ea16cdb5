"""Logging as one JSON object per line, with secrets redacted."""

import json
import logging
import os
import re
from collections.abc import Iterable
from contextvars import ContextVar
from datetime import UTC, datetime

from pydantic import SecretStr

from bot.config import Config
from bot.storage.database import describe_storage_failure

job_log_fields: ContextVar[frozendict[str, str]] = ContextVar("job_log_fields", default=frozendict())
"""The fields that are added to each log line of the running job."""

MIN_SECRET_LENGTH = 8  # Redacting a shorter value would also match ordinary words.
_SECRET_PATTERNS = (
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*(?:-----END [A-Z ]*PRIVATE KEY-----)?",
    r"\b(?:gh[opsur]_|github_pat_|sk-|eyJ)[\w.-]+",  # GitHub tokens, provider API keys and JWTs
    r"(?<=://)[^/\s:@]*:[^/\s]*(?=@)",  # the credentials in a URL
    r"(?:(?<=/reports/)|(?<=/app-manifests/))[\w-]+",  # path segments that grant access
)


class JsonLogFormatter(logging.Formatter):
    def __init__(self, secrets: Iterable[str]) -> None:
        super().__init__()
        literal_secrets = [secret for secret in secrets if len(secret) >= MIN_SECRET_LENGTH]
        literal_secrets.sort(key=len, reverse=True)  # One secret can be a prefix of another.
        self._secret_pattern = re.compile("|".join([*map(re.escape, literal_secrets), *_SECRET_PATTERNS]))

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": self._redact_secrets(record.getMessage()),
            **job_log_fields.get(),
        }
        if record.exc_info and (error := record.exc_info[1]):
            if cause := describe_storage_failure(error):  # Its traceback would not help the operator.
                fields["cause"] = self._redact_secrets(cause)
            else:
                fields["exception"] = self._redact_secrets(self.formatException(record.exc_info))
        return json.dumps(fields)

    def _redact_secrets(self, text: str) -> str:
        return self._secret_pattern.sub("[secret]", text)


def configure_json_logging(config: Config) -> None:
    secrets = [value.get_secret_value() for _, value in config if isinstance(value, SecretStr)]
    secrets += [value for name, value in os.environ.items() if name.endswith(("_KEY", "_TOKEN", "_SECRET"))]
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLogFormatter(secrets))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    for package_name in ("bot", "handlers"):
        logging.getLogger(package_name).setLevel(logging.INFO)
    dbos_logger = logging.getLogger("dbos")
    dbos_logger.handlers = [handler]  # If it has no handler, DBOS adds one that writes plain text.
    dbos_logger.propagate = False
