"""A site's settings: its .env file under the real environment."""

import difflib
import ipaddress
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from deskbell import masking
from deskbell.env_file import read_env_file
from deskbell.errors import DeskbellError, Fault

NAMES = (
    *("OPENAI_API_KEY", "OPENAI_BASE_URL", "GPT_ASSISTANT_ID", "QUEUE_NAME", "MAX_RETRIES"),
    *("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "DESKBELL_API", "DESKBELL_AUDIT_DAYS"),
    *("DESKBELL_SITE", "DESKBELL_MODEL", "DESKBELL_LOCAL_MODEL", "DESKBELL_DATABASE_URL", "DESKBELL_TRUSTED_PROXIES"),
    *("DESKBELL_LEASE_SECONDS", "DESKBELL_STALL_SECONDS", "DESKBELL_HEARTBEAT_SECONDS", "DESKBELL_CONFIRM_SECONDS"),
    *("DESKBELL_ADMIN_PASSWORD", "DESKBELL_SECRET_KEY", "DESKBELL_IDENTITY_SECRET", "DESKBELL_METRICS_TOKEN"),
    *("DESKBELL_SMTP_HOST", "DESKBELL_SMTP_PORT", "DESKBELL_SMTP_USER", "DESKBELL_SMTP_PASSWORD"),
    *("DESKBELL_MAIL_FROM", "DESKBELL_MAIL_TO", "DESKBELL_PUBLIC_URL", "DESKBELL_LOG_FORMAT"),
    "DESKBELL_EMBEDDING_MODEL",
)
_HOST_NAME = r"[A-Za-z0-9_-]{1,63}(\.[A-Za-z0-9_-]{1,63})*"
# Narrower than the standard: nothing in it has a meaning in a mail header.
MAIL_ADDRESS = rf"[A-Za-z0-9_+'-]+(\.[A-Za-z0-9_+'-]+)*@{_HOST_NAME}"
MIN_SECRET_CHARACTERS = 32
MIN_PASSWORD_CHARACTERS = 12
_SECRET_NAME = re.compile("KEY$|TOKEN|SECRET|PASSW|CREDENTIAL|DATABASE_URL|_DSN$", re.IGNORECASE)
_READ_BY_LIBRARIES = r"(?i:(HTTPS?|ALL|NO)_PROXY)|SSL_CERT_(FILE|DIR)|HF_\w+"


class BadSetting(DeskbellError):
    def __init__(self, name: str, problem: str, fix: str) -> None:
        self.fault = Fault(".env", name, problem, fix)
        super().__init__(str(self.fault))


@dataclass(frozen=True)
class Mail:
    host: str
    port: int
    user: str
    password: str = field(repr=False)
    sender: str
    recipients: tuple[str, ...]

    @property
    def domain(self) -> str:
        return self.sender.partition("@")[2]

    @property
    def is_on_loopback(self) -> bool:
        return is_loopback(self.host)


@dataclass(frozen=True)
class Settings:
    environment: Mapping[str, str] = field(repr=False)

    @classmethod
    def load(cls, site_dir: Path) -> "Settings":
        in_file = read_env_file(site_dir)
        settings = cls({name: value for name, value in [*in_file.items(), *os.environ.items()] if value.strip()})
        masking.hide(settings.secrets(in_file))
        return settings

    def get(self, name: str) -> str | None:
        return self.environment.get(name, "").strip() or None

    def secrets(self, in_file: Collection[str]) -> dict[str, str]:
        """Pick those that are named like a secret, and the long values that .env holds for the site's functions."""
        return {
            name: value.strip()
            for name, value in self.environment.items()
            if _SECRET_NAME.search(name) or (name in in_file and name not in NAMES and len(value) >= 16)
        }

    def key(self, name: str) -> str | None:
        """A setting that travels in an HTTP header."""
        value = self.get(name)
        if value and not (value.isascii() and value.isprintable()):
            problem = "This has a character that no key has, such as a curly quote or an invisible one."
            raise BadSetting(name, problem, "Paste it again, without quotes.")
        return value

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

    def near_misses(self, in_use: Collection[str]) -> list[Fault]:
        """Only warnings, as the site's functions may have settings of their own."""
        return [
            Fault(".env", name, "deskbell reads no setting of this name.", f"Did you mean {near}?", "warning")
            for name in self.environment
            if name not in NAMES and name not in in_use
            for near in difflib.get_close_matches(name.upper(), NAMES, n=1, cutoff=0.85)
        ]

    def misplaced(self) -> list[Fault]:
        """Only warnings, as the site's functions do get these."""
        problem = "In .env this reaches only your functions, and deskbell itself ignores it."
        fix = "Set it in the real environment: export it, or use Environment= in a systemd unit."
        return [
            Fault(".env", name, problem, fix, "warning")
            for name in self.environment
            if re.fullmatch(_READ_BY_LIBRARIES, name) and not os.environ.get(name)
        ]

    def check(self) -> None:
        if faults := self.faults():
            raise DeskbellError("\n".join(map(str, faults)))

    @property
    def api_key(self) -> str | None:
        return self.key("OPENAI_API_KEY")

    @property
    def openai_account(self) -> dict[str, str]:
        """The headers that name the organisation and the project."""
        names = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}
        return {header: value for header, name in names.items() if (value := self.key(name))}

    @property
    def api(self) -> str:
        return (self.get("DESKBELL_API") or "responses").lower()

    @property
    def base_url(self) -> str | None:
        url = self.get("OPENAI_BASE_URL")
        if url and not _is_web_address(url):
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
    def embedding_model(self) -> str | None:
        return self.get("DESKBELL_EMBEDDING_MODEL")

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
        name = "DESKBELL_ADMIN_PASSWORD"
        if (password := self.get(name)) and len(password) < MIN_PASSWORD_CHARACTERS:
            fix = "Choose a longer one. In .env, put it in quotes if it has a #, which otherwise begins a comment."
            raise BadSetting(name, f"This has under {MIN_PASSWORD_CHARACTERS} characters.", fix)
        return password

    @property
    def audit_days(self) -> int:
        return self._whole_number("DESKBELL_AUDIT_DAYS", 365, minimum=1)

    @property
    def secret_key(self) -> str | None:
        return self.get("DESKBELL_SECRET_KEY")

    @property
    def trusted_proxies(self) -> int | None:
        name = "DESKBELL_TRUSTED_PROXIES"
        return self._whole_number(name, 0, minimum=0) if self.get(name) else None

    @property
    def identity_secret(self) -> str | None:
        name = "DESKBELL_IDENTITY_SECRET"
        secret = self.get(name)
        if secret and len(secret) < MIN_SECRET_CHARACTERS:
            raise BadSetting(name, "This is too short.", f"Use at least {MIN_SECRET_CHARACTERS} random characters.")
        return secret

    @property
    def metrics_token(self) -> str | None:
        return self.key("DESKBELL_METRICS_TOKEN")

    @property
    def log_format(self) -> str | None:
        name = "DESKBELL_LOG_FORMAT"
        value = self.get(name)
        if value and value.lower() not in ("json", "text"):
            raise BadSetting(name, f'"{value}" will not do.', "Set it to json or text.")
        return value and value.lower()

    @property
    def database_url(self) -> str | None:
        name = "DESKBELL_DATABASE_URL"
        url = self.get(name)
        if url and not url.startswith(("postgresql://", "postgres://")):
            fix = "Write it like postgresql://user:password@host/name, or leave it empty for SQLite."
            raise BadSetting(name, "This is no PostgreSQL address.", fix)
        return url

    @property
    def public_url(self) -> str | None:
        url = self.get("DESKBELL_PUBLIC_URL")
        if url and not _is_web_address(url):
            raise BadSetting(
                "DESKBELL_PUBLIC_URL", "This is no web address.", "Write it like https://chat.example.org."
            )
        return url and url.rstrip("/")

    @property
    def mail(self) -> Mail | None:
        """Half of the settings is a fault, or editors would wait for mail that never comes."""
        if not any(self.get(name) for name in NAMES if re.search("_(SMTP|MAIL)_", name)):
            return None
        host = self.get("DESKBELL_SMTP_HOST") or ""
        if not (re.fullmatch(_HOST_NAME, host) or _ip_address(host)):
            fix = "Write it like smtp.example.org. The port goes in DESKBELL_SMTP_PORT."
            raise BadSetting("DESKBELL_SMTP_HOST", "Mail needs the name of a server here.", fix)
        port = self._whole_number("DESKBELL_SMTP_PORT", 587, minimum=1)
        if port > 65535:
            raise BadSetting("DESKBELL_SMTP_PORT", f"{port} is no port.", "Most servers use 587 or 465.")
        recipients = self._addresses("DESKBELL_MAIL_TO")
        sender, *others = self._addresses("DESKBELL_MAIL_FROM") if self.get("DESKBELL_MAIL_FROM") else recipients[:1]
        if others:
            raise BadSetting("DESKBELL_MAIL_FROM", "A mail has one sender.", "Keep one address.")
        return Mail(host, port, *self._smtp_login(), sender, recipients)

    def _smtp_login(self) -> tuple[str, str]:
        login = {name: self.get(name) or "" for name in ("DESKBELL_SMTP_USER", "DESKBELL_SMTP_PASSWORD")}
        for name, value in login.items():
            if not value and any(login.values()):
                raise BadSetting(name, "A login needs a user and a password.", "Set both, or neither.")
            if not value.isascii():
                raise BadSetting(name, "The mail login can carry only ASCII characters.", "Use one without others.")
        user, password = login.values()
        return user, password

    def _addresses(self, name: str) -> tuple[str, ...]:
        addresses = tuple(re.findall(r"[^,;\s]+", self.get(name) or ""))
        if not addresses or not all(re.fullmatch(MAIL_ADDRESS, address) for address in addresses):
            raise BadSetting(name, "Mail needs an address here.", "Write it like desk@example.org, without a name.")
        return addresses


def is_loopback(host: str) -> bool:
    address = _ip_address(host)
    return address.is_loopback if address else host.lower() == "localhost"


def _ip_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        has_server = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return has_server and url.startswith(("http://", "https://")) and url.isprintable() and " " not in url
