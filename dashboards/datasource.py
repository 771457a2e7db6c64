"""Grafana's PostgreSQL data source, pointed at the SQL endpoint."""

import re

from whypending.dashboards.documents import DATASOURCE_TYPE, DATASOURCE_UID, Document
from whypending.model.errors import ConfigError
from whypending.model.settings import Settings
from whypending.model.settings.endpoint import DEFAULT_PORT, USER

_ADDRESS = re.compile(r"([\w.-]+|\[[0-9a-fA-F:.]+\]):[0-9]{1,5}")
_UID = re.compile(r"[\w-]{1,40}", re.ASCII)
_EVERY_INTERFACE = ("", "0.0.0.0", "[::]")


def datasource_uid(settings: Settings) -> str:
    uid = (settings.grafana.datasource or DATASOURCE_UID).strip()
    if not _UID.fullmatch(uid):
        raise ConfigError(f"{uid!r} is not a data source's uid. Copy the last part of its page's address.")
    return uid


def datasource(settings: Settings, password: str | None, existing: Document | None = None) -> Document:
    """The data source's definition. Anything that the settings do not specify is kept from `existing`."""
    existing = existing or {}
    options = {
        "database": "whypending",
        "sslmode": "require" if settings.sql.cert_file else "disable",
        # With these two set, Grafana asks no catalogue questions.
        "postgresVersion": 1500,
        "timescaledb": False,
        "maxOpenConns": 4,
        "maxIdleConns": 2,
        "maxIdleConnsAuto": False,
        **(existing.get("jsonData") or {}),
    }
    if settings.grafana.sql_sslmode:
        options["sslmode"] = settings.grafana.sql_sslmode
    return {
        "uid": DATASOURCE_UID,
        "name": existing.get("name", "whypending"),
        "type": DATASOURCE_TYPE,
        "access": "proxy",
        "isDefault": existing.get("isDefault", False),
        "url": _given_address(settings) or existing.get("url") or _local_address(settings),
        "user": USER,
        "jsonData": options,
        "secureJsonData": {"password": password} if password else {},
    }


def _given_address(settings: Settings) -> str:
    address = (settings.grafana.sql_address or "").strip()
    if address and not _ADDRESS.fullmatch(address):
        raise ConfigError("The SQL endpoint's address must read HOST:PORT. Correct --sql-address.")
    return address


def _local_address(settings: Settings) -> str:
    host, _, port = (settings.sql.listen or str(DEFAULT_PORT)).rpartition(":")
    return f"{'127.0.0.1' if host in _EVERY_INTERFACE else host}:{port}"
