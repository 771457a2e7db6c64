"""The price of one GPU-hour, by chip, cloud and sort of machine."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from whypending.model.settings.report import PriceTable
from whypending.sql.client import Reader


class Price(NamedTuple):
    amount: float
    is_default: bool


class Prices:
    def __init__(self, reader: Reader, prices: PriceTable) -> None:
        self._tables = dict(_tables(prices))
        # The store knows the families, so any spelling of a chip that it knows can be a key.
        keys = {key for table in self._tables.values() for key in table}
        self._families = {
            key: reader.query("SELECT work.gpu_family($1::VARCHAR)", [key]).rows[0][0] for key in keys
        }

    def of(self, model: str | None, family: str | None, provider: str, *, spot: bool) -> Price | None:
        """The narrowest table that has the chip gives its price. Only then is a default looked for."""
        names = [*[(provider, "spot"), ("spot",)] * spot, (provider,), ()]
        tables = [self._tables[name] for name in names if name in self._tables]
        own = [name.casefold() for name in (model, family) if name]
        for table in tables:
            alike = [key for key in table if (self._families[key] or "").casefold() in own]
            if key := next((key for key in (*own, *alike) if key in table), None):
                return Price(table[key], is_default=False)
        return next(
            (Price(table["default"], is_default=True) for table in tables if "default" in table), None
        )


def _tables(
    table: Mapping[str, object], name: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], dict[str, float]]]:
    yield name, {key.casefold(): value for key, value in table.items() if isinstance(value, float | int)}
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _tables(value, (*name, key.casefold()))
