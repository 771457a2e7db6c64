"""Files from which Grafana provisions itself."""

from pathlib import Path, PurePosixPath

import yaml

from whypending.dashboards.alerts import GROUP, alert_rules
from whypending.dashboards.datasource import datasource, datasource_uid
from whypending.dashboards.documents import FOLDER, Document, load_dashboards, to_text
from whypending.model.errors import GrafanaError
from whypending.model.outputs import write_whole
from whypending.model.settings import Settings

# Grafana fills this in from its own environment. With braces it would expand a `$` in the password too.
_PASSWORD = "$WHYPENDING_SQL_PASSWORD"
_DASHBOARDS = "dashboards/whypending"
_ALERTS = "alerting/whypending.yaml"


def export(settings: Settings, folder: Path, mounted_at: str | None = None) -> list[Path]:
    """Write a provisioning folder, which Grafana will see at `mounted_at`. Only our own files are touched."""
    files = _files(settings, mounted_at or folder.resolve().as_posix())
    try:
        for name, text in files.items():
            write_whole(folder / name, text.encode())
        if _ALERTS not in files:
            (folder / _ALERTS).unlink(missing_ok=True)
    except OSError as error:
        raise GrafanaError(f"Cannot write to {folder}: {error.strerror}. Name another folder.") from None
    return [folder / name for name in files]


def _files(settings: Settings, mounted_at: str) -> dict[str, str]:
    uid = datasource_uid(settings)
    files = {f"{_DASHBOARDS}/{each['uid']}.json": to_text(each) for each in load_dashboards(uid)}
    # Alert rules name their folder by title alone, so a uid here could make a second folder.
    provider = {
        "name": "whypending",
        "type": "file",
        "folder": FOLDER,
        "options": {"path": str(PurePosixPath(mounted_at, _DASHBOARDS)).replace("$", "$$")},
    }
    files["dashboards/whypending.yaml"] = _yaml(providers=[provider])
    if not settings.grafana.datasource:
        files["datasources/whypending.yaml"] = _yaml(datasources=[datasource(settings, _PASSWORD)])
    if settings.grafana.alerts:
        rules = [
            {key: value for key, value in rule.items() if key not in ("orgID", "folderUID", "ruleGroup")}
            for rule in alert_rules(settings, uid)
        ]
        files[_ALERTS] = _yaml(groups=[{"name": GROUP, "folder": FOLDER, "interval": "1m", "rules": rules}])
    return files


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def _yaml(**lists: list[Document]) -> str:
    return yaml.dump({"apiVersion": 1, **lists}, Dumper=_Dumper, sort_keys=False, width=110)
