"""What each theme, and each visitor address on it, has spent in a day."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from deskbell.records.run import Charge
from deskbell.store.database import Database

_BALANCE = "usd, tokens, reserved_usd, reserved_tokens"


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

    @property
    def settled(self) -> "Balance":
        return Balance(self.usd - self.reserved_usd, self.tokens - self.reserved_tokens, 0, 0)


class Spending:
    def __init__(self, database: Database) -> None:
        self._db = database

    def lock(self, account: Account) -> Balance:
        """The balance, held against every other writer until the transaction ends."""
        rows = self._db.query(
            "INSERT INTO spending (theme, payer, day) VALUES (?, ?, ?) ON CONFLICT (payer, theme, day) "
            f"DO UPDATE SET day = excluded.day RETURNING {_BALANCE}",
            *account,
        )
        return Balance(**rows[0])

    def add(self, account: Account, total: Charge, reserved: Charge) -> Balance:
        with self._db.transaction():
            row = self._db.one(
                "UPDATE spending SET usd = usd + ?, tokens = tokens + ?, reserved_usd = reserved_usd + ?, "
                f"reserved_tokens = reserved_tokens + ? WHERE theme = ? AND payer = ? AND day = ? RETURNING {_BALANCE}",
                *(total.usd, total.tokens, reserved.usd, reserved.tokens),
                *account,
            )
        return Balance(**row) if row else Balance(0, 0, 0, 0)

    def reserve(self, reservation_id: str, consumer_id: str, accounts: Sequence[Account], worst: Charge) -> None:
        """`accounts` are the theme's and, if there is one, the address's."""
        for account in accounts:
            self.add(account, worst, worst)
        sql = "INSERT INTO reservations (id, consumer_id, theme, payer, day, usd, tokens) VALUES (?, ?, ?, ?, ?, ?, ?)"
        self._db.execute(sql, reservation_id, consumer_id, *accounts[-1], worst.usd, worst.tokens)

    def settle(self, reservation_id: str, accounts: Sequence[Account], worst: Charge, charge: Charge) -> Balance:
        """Book the charge in place of the reservation, and give the theme's balance."""
        is_held = self._db.execute("DELETE FROM reservations WHERE id = ?", reservation_id)
        held = worst if is_held else Charge()  # otherwise it was written off while its consumer stood still
        balance = self.add(accounts[0], charge - worst, Charge() - held)
        for address in accounts[1:]:
            self.add(address, charge - held, Charge() - held)
        return balance

    def write_off_orphans(self) -> None:
        """A lost consumer's requests count for the theme at their worst, and not against the visitor's address."""
        orphaned = "consumer_id NOT IN (SELECT id FROM consumers WHERE alive_until > clock())"
        for found in self._db.query(f"SELECT id FROM reservations WHERE {orphaned}"):
            with self._db.transaction():
                if row := self._db.one("DELETE FROM reservations WHERE id = ? RETURNING *", found["id"]):
                    released = Charge(-row["usd"], -row["tokens"])
                    self.add(Account(row["theme"], "", row["day"]), Charge(), released)
                    if row["payer"]:
                        self.add(Account(row["theme"], row["payer"], row["day"]), released, released)

    def by_day(self, theme: str, first_day: str) -> dict[str, Balance]:
        sql = f"SELECT day, {_BALANCE} FROM spending WHERE payer = '' AND theme = ? AND day >= ?"
        return {row.pop("day"): Balance(**row) for row in self._db.query(sql, theme, first_day)}

    def forget_payers(self, before_day: str) -> None:
        self._db.execute("DELETE FROM spending WHERE payer > '' AND day < ?", before_day)
