"""What holds for every command: usage, exit statuses, streams and signals."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.support import COMMAND
from whypending import api
from whypending.cli.root import root

COMMANDS = root.list_commands(None)


def test_help_loads_no_heavy_library(tmp_path):
    script = (
        "import sys; from whypending.cli.running import run; assert run(['--help']) == 0;"
        "heavy = {'polars', 'duckdb', 'kubernetes', 'kafka', 'psycopg', 'matplotlib', 'yaml'};"
        "sys.exit(', '.join(heavy & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "\n  import " in done.stdout


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_and_is_documented(cli, command):
    status, out, _ = cli(command, "--help")
    assert status == 0
    assert out.startswith(f"Usage: whypending {command} ")
    assert f"`{command}" in (Path(__file__).parents[2] / "docs" / "commands.md").read_text()


def test_the_api_has_every_name_that_it_lists():
    assert [name for name in api.__all__ if not hasattr(api, name)] == []


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["explian"], "Did you mean 'explain'?"),
        (["explain", "--jsno"], "--json"),
        (["import"], "FILE"),
        (["watch"], "Pass --kafka HOST:PORT"),
        (["analyze"], "Pass --kafka HOST:PORT"),
        (["bundle"], "--incident"),
        (["sql", "SELECT 1", "--format", "xml"], "csv"),
        (["sql", "SELECT 1", "--db", "a", "--endpoint", "b"], "Pass one of them"),
        (["sql", "SELECT 1", "--db", ""], "empty"),
        (["explain", "-f", "a", "--context", "b"], "Pass one of them"),
        (["explain", "-f", "a", "--now", "03/04/2026 10:00"], "2026-11-17T09:00:00Z"),
        (["run", "--join-deadline", "soon"], "such as 90"),
        (["run", "--join-deadline", "0"], "above 0"),
        (["simulate", "--duration", "99999w"], "ten years"),
    ],
)
def test_wrong_usage_exits_2(cli, arguments, expected):
    assert expected in cli(*arguments).refusal(2)


def test_json_logs_include_the_last_error(cli):
    status, _, err = cli("--log-format", "json", "sql", "SELECT 1")
    entry = json.loads(err)
    assert (status, entry["level"]) == (1, "error")
    assert "There is no store" in entry["message"]


def test_an_unforeseen_error_has_a_traceback_only_on_request(cli, monkeypatch):
    def fail(*_, **__):
        raise KeyError("https://user:made-up-password@example.com")

    monkeypatch.setattr(api, "sql", fail)
    status, _, err = cli("sql", "SELECT 1")
    assert (status, len(err.splitlines())) == (1, 2)
    detailed = cli("sql", "SELECT 1", "--log-level", "debug").err
    assert "Traceback" in detailed
    assert "made-up-password" not in err + detailed


def test_control_characters_in_an_error_are_spelt_out(cli):
    assert "\\x1b[2J" in cli("import", "\x1b[2J").refusal()


def start_simulating(tmp_path):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    child = subprocess.Popen(
        [*COMMAND, "simulate", "--format", "watch", "--duration", "9w"], cwd=tmp_path, **pipes
    )
    assert child.stdout.readline().startswith(b"{")
    return child


def test_a_reader_that_leaves_ends_the_command_quietly(tmp_path):
    with start_simulating(tmp_path) as child:
        child.stdout.close()
        assert (child.stderr.read(), child.wait(30)) == (b"", 1)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_one_off_command_quietly(tmp_path, number):
    with start_simulating(tmp_path) as child:
        child.send_signal(number)
        assert child.communicate(timeout=30)[1].strip() == b""
        assert child.returncode == 128 + number


def test_a_full_disk_under_standard_output_is_one_line(tmp_path, store):
    with Path("/dev/full").open("w") as full:
        command = [*COMMAND, "sql", "SELECT 1"]
        done = subprocess.run(command, cwd=tmp_path, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    assert line.startswith("Error: Cannot write the output: No space left")
