"""`kubectl whypending`: the same commands, which by default look at kubectl's context and namespace."""

import sys
from typing import NoReturn

import click
from click.shell_completion import ShellComplete

from whypending.cli import running
from whypending.cli.root import root

_NAME = "kubectl whypending"
# kubectl's users put these before the command as readily as after it.
_WITH_A_VALUE = ("-n", "--namespace", "--context", "--kubeconfig", "--cluster")


def main() -> NoReturn:
    running.main(command_first(sys.argv[1:]), is_plugin=True)


def command_first(words: list[str]) -> list[str]:
    """With no command it is `status`."""
    commands = root.list_commands(click.Context(root))
    for place, word in enumerate(words):
        if word in commands and not (place and words[place - 1] in _WITH_A_VALUE):
            return [word, *words[:place], *words[place + 1 :]]
    return words if words[:1] in (["-h"], ["--help"], ["--version"]) else ["status", *words]


def complete() -> None:
    """kubectl runs `kubectl_complete-whypending` with the words so far, and reads a choice a line."""
    *words, incomplete = sys.argv[1:] or [""]
    choices = ShellComplete(root, {}, _NAME, "").get_completions(words, incomplete)
    plain = [each.value for each in choices if each.type == "plain"]
    # Cobra's directives: 4 offers no file names, and 0 lets the shell offer them.
    sys.stdout.write("".join(f"{each}\n" for each in (*plain, ":4" if plain else ":0")))
