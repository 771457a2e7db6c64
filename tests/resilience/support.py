"""Commands that meet a fault, and what they leave in the store."""

import json
import shutil
import subprocess
import sys
from collections import Counter
from functools import cache
from pathlib import Path

import duckdb

DRIVER = Path(__file__).with_name("driver.py")
DB = "store.duckdb"

_WITH_A_SMALL_DISK = """
    room=$1; shift
    mount -t tmpfs -o size=$((room + $(cat ./* | wc -c))) tmpfs ../small && cp ./* ../small || exit 99
    (cd ../small && exec "$@"); status=$?
    rm ./* && cp -r ../small/. . && exit $status
"""
_UNSHARE = ("unshare", "--map-root-user", "--mount")


def driven(*arguments, **plan):
    """The command, under driver.py with this plan."""
    return [sys.executable, str(DRIVER), json.dumps(plan), *map(str, arguments)]


def run(command, folder, **options):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120, **options)


@cache
def _can_mount(folder):
    mount = [*_UNSHARE, "mount", "-t", "tmpfs", "tmpfs", "."]
    return bool(shutil.which("unshare")) and run(mount, folder).returncode == 0


def run_short_of_room(command, folder, room):
    """Runs with the folder's files on a tmpfs, mounted for that process alone, that has `room` bytes free.

    Where mounting is not allowed, no file may be written past `room` bytes instead.
    """
    if _can_mount(folder):
        (folder.parent / "small").mkdir()
        return run([*_UNSHARE, "sh", "-c", _WITH_A_SMALL_DISK, "sh", str(room), *command], folder)
    return run(["sh", "-c", f'ulimit -f {room // 512} && exec "$@"', "sh", *command], folder)


def stored(path):
    """Every row of every table, internal ones too. It is read without the product, and changes nothing."""
    with duckdb.connect(path, read_only=True) as connection:
        tables = connection.execute("SELECT schema_name || '.' || table_name FROM duckdb_tables()").fetchall()
        return {
            table: Counter(connection.execute(f"SELECT t::VARCHAR FROM {table} t").fetchall())
            for (table,) in tables
        }


def changed(before, after):
    return {table for table in before.keys() | after.keys() if before.get(table) != after.get(table)}


def error_of(done):
    """The lines that a failed command ended with."""
    assert done.returncode == 1, done.stderr
    assert "Traceback" not in done.stderr
    lines = done.stderr[done.stderr.index("Error: ") :].splitlines()
    assert len(lines) <= 2
    return " ".join(lines)
