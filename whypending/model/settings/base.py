"""What every section of the settings has in common."""

import msgspec


class Section(msgspec.Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    """A table of `whypending.toml`. An unknown key is an error, since it is usually a typo."""
