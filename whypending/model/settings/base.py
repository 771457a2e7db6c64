"""What every section of the settings has in common."""

from collections.abc import Iterator
from typing import Any

import msgspec

# Masked in `repr`. A webhook's URL is a secret, and an endpoint's URL or Kafka's `client` may hold a
# password.
_SECRETS = frozenset(
    {"password", "key_password", "token", "webhook", "endpoint", "client", "storage_options"}
)
# Fields that the program fills in. No file, variable or flag can set them.
INTERNAL_FIELDS = frozenset({"restated_defaults", "rules_text"})


class Section(msgspec.Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    """A table of `whypending.toml`. An unknown key is an error, since it is usually a typo."""

    def __rich_repr__(self) -> Iterator[tuple[str, Any]]:  # type: ignore[override]
        """rich prints a struct from this, and not from `repr`."""
        for name in (name for name in self.__struct_fields__ if name not in INTERNAL_FIELDS):
            value = getattr(self, name)
            yield name, "***" if value and name in _SECRETS else value

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={value!r}" for name, value in self.__rich_repr__())
        return f"{type(self).__name__}({shown})"
