"""Errors that a user can act on. The CLI prints them as they are, with no traceback."""


class WhypendingError(Exception):
    """A failure whose message names the cause and the remedy in one or two lines."""


class ConfigError(WhypendingError):
    """A setting, a rules file or a kubeconfig is wrong."""


class InputError(WhypendingError):
    """A file holds nothing usable, or is past a stated limit."""


class ClusterError(WhypendingError):
    """A cluster cannot be reached or refuses a request."""


class KafkaError(WhypendingError):
    """The broker cannot be reached or refuses a request."""


class StoreError(WhypendingError):
    """The database file is missing, held, damaged, full or from a newer version."""


class StoreHeldError(StoreError):
    """Another process has the database file open."""


class QueryError(WhypendingError):
    """A SQL statement is wrong, is not read-only or is past a limit."""


class GrafanaError(WhypendingError):
    """Grafana cannot be reached or refuses a request."""


class StorageError(WhypendingError):
    """The place of the Delta tables cannot be reached or refuses a request."""
