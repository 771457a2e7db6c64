"""The `whypending` command, which loads a subcommand only when it is asked for."""

import pkgutil
from importlib import import_module

import click

from whypending.cli import commands, options


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_modules())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _modules():
            return None
        command: click.Command = import_module(f"{commands.__name__}.{_modules()[cmd_name]}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _modules() and not ctx.resilient_parsing:
            from whypending.model.settings.keys import nearest

            meant = nearest(args[0], _modules(), 0.6)
            ctx.fail(f"There is no command {args[0]!r}." + (f" Did you mean {meant!r}?" if meant else ""))
        return super().resolve_command(ctx, args)


def _modules() -> dict[str, str]:
    return {module.name.rstrip("_"): module.name for module in pkgutil.iter_modules(commands.__path__)}


@click.group(
    cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="whypending", message="whypending %(version)s")
@options.general
def root() -> None:
    """Why Kubernetes pods sit in Pending.

    \b
    Try it on simulated data:  whypending demo
    Explain one pod:           kubectl describe pod NAME | whypending explain -f -
    Record a cluster:          whypending run
    See what is broken:        whypending status
    Try a job before it runs:  whypending check job.yaml
    """
