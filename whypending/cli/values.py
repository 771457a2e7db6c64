"""Types of values on the command line."""

from datetime import UTC, datetime, timedelta
from typing import get_args

import click

from whypending.model.settings.clusters import Cloud, Provider
from whypending.model.settings.durations import parse_seconds


class _Seconds(click.ParamType[float]):
    name = "duration"

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            return parse_seconds(str(value))
        except ValueError as error:
            self.fail(f"{error}.", param, ctx)


class _Deadline(_Seconds):
    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> float:
        seconds, text = super().convert(value, param, ctx), str(value).strip()
        if 0 < seconds < 60 and text[-1].isdigit():
            self.fail(f"{text} would mean {text} seconds. Write {text}m for minutes, or {text}s.", param, ctx)
        return seconds


class _Time(click.ParamType[datetime]):
    name = "time"

    def __init__(self, or_else: str = "") -> None:
        self.or_else = or_else

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> datetime:
        from whypending.ingest.readers.times import parse_time

        text = str(value).strip()
        if text == "now":
            return datetime.now(UTC).replace(microsecond=0)
        try:
            # A date alone is its midnight.
            moment = parse_time(text.upper()) or parse_time(text) or parse_time(f"{text} 00:00")
        except ValueError:
            moment = None
        return moment or self.fail(
            f"{text!r} is not a time. Write it as 2026-11-17T09:00:00Z{self.or_else}.", param, ctx
        )


class _Since(click.ParamType[datetime | timedelta]):
    name = "time"

    def convert(
        self, value: object, param: click.Parameter | None, ctx: click.Context | None
    ) -> datetime | timedelta:
        try:
            return timedelta(seconds=parse_seconds(str(value)))
        except (ValueError, OverflowError):
            return _Time(", or as a length such as 2h").convert(value, param, ctx)


class _Name(click.ParamType[str]):
    """An empty name is usually an unset shell variable, and must not come to mean the default."""

    name = "name"

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> str:
        text = str(value).strip()
        return text if text and text.isprintable() else self.fail("it is empty or unprintable.", param, ctx)


SECONDS = _Seconds()
DEADLINE = _Deadline()
TIME = _Time()
SINCE = _Since()
NAME = _Name()
CLOUD = click.Choice(get_args(Cloud), case_sensitive=False)
PROVIDER = click.Choice(get_args(Provider), case_sensitive=False)
