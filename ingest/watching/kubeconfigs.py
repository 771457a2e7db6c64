"""Reads kubeconfig files as kubectl does.

The `kubernetes` client's own reader refuses an empty file and any encoding but the locale's.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from whypending.model.errors import ConfigError


class Entry(NamedTuple):
    # Relative paths in it start from its own file's folder.
    file: str
    body: dict[str, Any]


@dataclass
class Kubeconfig:
    """Entries by name."""

    current_context: str = ""
    clusters: dict[str, Entry] = field(default_factory=dict)
    contexts: dict[str, Entry] = field(default_factory=dict)
    users: dict[str, Entry] = field(default_factory=dict)

    def sections(self) -> dict[str, dict[str, Entry]]:
        """The three sections, by the key that holds an entry's body, such as `cluster`."""
        return {"cluster": self.clusters, "context": self.contexts, "user": self.users}


def read_kubeconfig(files: Sequence[str]) -> Kubeconfig:
    """The files merged. The first to give a name, or the current context, wins."""
    merged = Kubeconfig()
    for file in files:
        config = _parse(file)
        merged.current_context = merged.current_context or str(config.get("current-context") or "")
        for key, entries in merged.sections().items():
            try:
                for entry in config.get(f"{key}s") or ():
                    entries.setdefault(str(entry["name"]), Entry(file, _without_blanks(entry.get(key))))
            except (AttributeError, KeyError, TypeError):
                raise ConfigError(
                    f"{file} has a malformed {key}. Check it with `kubectl config view`."
                ) from None
    return merged


def _without_blanks(body: dict[str, Any] | None) -> dict[str, Any]:
    """To kubectl a null or empty value is one that is not set. The client would try to use it."""
    return {key: value for key, value in (body or {}).items() if value not in (None, "")}


def _parse(file: str) -> dict[str, Any]:
    import yaml

    try:
        config = yaml.safe_load(Path(file).read_bytes()) or {}
    except OSError as error:
        raise ConfigError(
            f"Cannot read the kubeconfig {file}: {error.strerror}. Check --kubeconfig."
        ) from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        # The parser's own message quotes the line, which may hold a token.
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise ConfigError(
            f"{file} is not valid YAML{where}. Mend it, or pass another --kubeconfig."
        ) from None
    if not isinstance(config, dict) or config.get("kind", "Config") != "Config":
        raise ConfigError(f"{file} is not a kubeconfig. Pass another with --kubeconfig.")
    return config
