"""A site's settings: its .env file under the real environment."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from dotenv import dotenv_values

from deskbell.errors import DeskbellError, Fault


class BadSetting(DeskbellError):
    def __init__(self, name: str, problem: str, fix: str) -> None:
        self.fault = Fault(".env", name, problem, fix)
        super().__init__(str(self.fault))


@dataclass(frozen=True)
class Settings:
    environment: Mapping[str, str] = field(repr=False)

    @classmethod
    def load(cls, site_dir: Path) -> "Settings":
        try:
            from_file = dotenv_values(site_dir / ".env", encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise DeskbellError(".env is not UTF-8 text. Save it as UTF-8.") from None
        pairs = [*from_file.items(), *os.environ.items()]
        return cls({name: value for name, value in pairs if value and value.strip()})

    def get(self, name: str) -> str | None:
        return self.environment.get(name, "").strip() or None

    def _whole_number(self, name: str, default: int, minimum: int) -> int:
        value = self.get(name)
        if value is None:
            return default
        if not value.isdecimal() or int(value) < minimum:
            raise BadSetting(name, f'"{value}" will not do.', f"Set it to a whole number of at least {minimum}.")
        return int(value)

    def faults(self) -> list[Fault]:
        """Why settings cannot be read, found by reading each."""
        found = []
        for name, attribute in vars(Settings).items():
            if isinstance(attribute, property):
                try:
                    getattr(self, name)
                except BadSetting as error:
                    found.append(error.fault)
        return found

    def check(self) -> None:
        if faults := self.faults():
            raise DeskbellError("\n".join(map(str, faults)))

    @property
    def api_key(self) -> str | None:
        return self.get("OPENAI_API_KEY")

    @property
    def base_url(self) -> str | None:
        url = self.get("OPENAI_BASE_URL")
        if url and not url.startswith(("http://", "https://")):
            raise BadSetting("OPENAI_BASE_URL", "This is no web address.", "Write it like http://127.0.0.1:11434/v1.")
        return url

    @property
    def assistant_id(self) -> str | None:
        return self.get("GPT_ASSISTANT_ID")

    @property
    def model(self) -> str | None:
        return self.get("DESKBELL_MODEL")

    @property
    def local_model(self) -> str | None:
        return self.get("DESKBELL_LOCAL_MODEL")

    @property
    def queue_name(self) -> str:
        return self.get("QUEUE_NAME") or "default"

    @property
    def max_retries(self) -> int:
        return self._whole_number("MAX_RETRIES", 60, minimum=0)

    @property
    def lease_seconds(self) -> int:
        return self._whole_number("DESKBELL_LEASE_SECONDS", 15, minimum=1)

    @property
    def stall_seconds(self) -> int:
        return self._whole_number("DESKBELL_STALL_SECONDS", 45, minimum=1)

    @property
    def heartbeat_seconds(self) -> int:
        return self._whole_number("DESKBELL_HEARTBEAT_SECONDS", 15, minimum=1)

    @property
    def confirm_seconds(self) -> int:
        return self._whole_number("DESKBELL_CONFIRM_SECONDS", 540, minimum=1)

    @property
    def admin_password(self) -> str | None:
        return self.get("DESKBELL_ADMIN_PASSWORD")

    @property
    def secret_key(self) -> str | None:
        return self.get("DESKBELL_SECRET_KEY")

    @property
    def trusted_proxies(self) -> int | None:
        name = "DESKBELL_TRUSTED_PROXIES"
        return self._whole_number(name, 0, minimum=0) if self.get(name) else None
