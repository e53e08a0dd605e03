"""One-time codes from an authenticator app (TOTP), and recovery codes for when that is lost."""

import hmac
import re
import time
from collections.abc import Sequence
from dataclasses import replace

import pyotp

from deskbell.service.team import accounts
from deskbell.site import Site
from deskbell.store.tokens import hash_token

STEP_SECONDS = 30
REQUIRED = "admin_second_factor_required"


def is_required(site: Site) -> bool:
    return site.store.values.get(REQUIRED) == "yes"


def set_required(site: Site, actor: str, required: bool) -> None:
    with site.store.transaction():
        if site.store.values.change(REQUIRED, "yes" if required else "no"):
            site.store.audit.add(actor, "second_factor_changed", "required" if required else "optional")


def turn_on(site: Site, name: str, secret: str, code: str, recovery_codes: Sequence[str], login: str) -> bool:
    """Turn the second factor on. Return False, and change nothing, if the code does not match the secret."""
    if (step := _step_of(secret, code)) is None:
        return False
    hashes = tuple(hash_token(_plain(each)) for each in recovery_codes)
    with accounts.locked(site, name) as account:
        if account.totp_secret != secret:
            site.store.accounts.save(replace(account, totp_secret=secret, totp_step=step, recovery_hashes=hashes))
            site.store.accounts.end_logins(name, but=hash_token(login))
            site.store.audit.add(name, "second_factor_changed", f"{name} on")
    return True


def turn_off(site: Site, name: str) -> None:
    with accounts.locked(site, name) as account:
        site.store.accounts.save(replace(account, totp_secret="", totp_step=0, recovery_hashes=()))
        site.store.audit.add(name, "second_factor_changed", f"{name} off")


def use_code(site: Site, name: str, code: str) -> bool:
    """Accept the app's code or a recovery code. Each works once."""
    with accounts.locked(site, name) as account:
        unused = tuple(each for each in account.recovery_hashes if each != hash_token(_plain(code)))
        step = account.totp_secret and _step_of(account.totp_secret, code)
        used = replace(account, recovery_hashes=unused, totp_step=max(account.totp_step, step or 0))
        site.store.accounts.save(used)
    return used != account


def _step_of(secret: str, code: str) -> int | None:
    """Find the 30-second step for which this code is valid, or return None if it is wrong."""
    now, typed = int(time.time() // STEP_SECONDS), _plain(code).encode(errors="replace")
    steps = (now + 1, now, now - 1)  # clocks differ a little
    return next((step for step in steps if hmac.compare_digest(pyotp.HOTP(secret).at(step).encode(), typed)), None)


def _plain(code: str) -> str:
    return re.sub(r"[\s-]", "", code).lower()
