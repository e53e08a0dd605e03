"""What each theme, and each visitor address on it, has spent in a day."""

from dataclasses import dataclass
from typing import NamedTuple

from deskbell.records.run import Charge
from deskbell.store.database import Database


class Account(NamedTuple):
    theme: str
    payer: str  # empty for the theme as a whole
    day: str


@dataclass(frozen=True)
class Balance:
    """The reserved amounts are part of the totals, so a reservation that nobody settles stays spent."""

    usd: float
    tokens: int
    reserved_usd: float
    reserved_tokens: int


class Spending:
    def __init__(self, database: Database) -> None:
        self._db = database

    def lock(self, account: Account) -> Balance:
        """The balance, held against every other writer until the transaction ends."""
        rows = self._db.query(
            "INSERT INTO spending (theme, payer, day) VALUES (?, ?, ?) ON CONFLICT (payer, theme, day) "
            "DO UPDATE SET day = excluded.day RETURNING usd, tokens, reserved_usd, reserved_tokens",
            *account,
        )
        return Balance(**rows[0])

    def add(self, account: Account, total: Charge, reserved: Charge) -> None:
        self._db.execute(
            "UPDATE spending SET usd = usd + ?, tokens = tokens + ?, reserved_usd = reserved_usd + ?, "
            "reserved_tokens = reserved_tokens + ? WHERE theme = ? AND payer = ? AND day = ?",
            *(total.usd, total.tokens, reserved.usd, reserved.tokens),
            *account,
        )

    def by_day(self, theme: str, first_day: str) -> dict[str, Balance]:
        rows = self._db.query(
            "SELECT day, usd, tokens, reserved_usd, reserved_tokens FROM spending "
            "WHERE payer = '' AND theme = ? AND day >= ?",
            theme,
            first_day,
        )
        return {row.pop("day"): Balance(**row) for row in rows}

    def forget_payers(self, before_day: str) -> None:
        self._db.execute("DELETE FROM spending WHERE payer > '' AND day < ?", before_day)
