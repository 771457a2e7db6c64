"""`whypending completion`."""

import click
from click.shell_completion import get_completion_class

from whypending.cli import console


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(context: click.Context, shell: str) -> None:
    """Print the script that completes commands and options in a shell.

    \b
      eval "$(whypending completion bash)"
    """
    completer = get_completion_class(shell)
    assert completer is not None
    console.result(completer(context.find_root().command, {}, "whypending", "_WHYPENDING_COMPLETE").source())
