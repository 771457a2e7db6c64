"""The official client, against the command as a separate process."""

import asyncio
import json
import sys

import pytest
from mcp import Client, StdioServerParameters

from tests.check.support import pod
from tests.cli.support import POD
from whypending import api, assistants

WRITES = (
    "DELETE FROM work.clusters",
    "COPY (SELECT 1) TO 'out.csv'",
    "SELECT 1) x; DROP TABLE work.clusters; --",
)


def talk(server, *calls):
    async def session():
        async with Client(server) as client:
            return (await client.list_tools()).tools, [await client.call_tool(*each) for each in calls]

    return asyncio.run(session())


def test_a_client_lists_and_calls_every_tool_and_can_write_nothing(store, tmp_path):
    before = store.read_bytes()
    server = StdioServerParameters(command=sys.executable, args=["-m", "whypending", "mcp"], cwd=tmp_path)
    tools, results = talk(
        server,
        ("status", {}),
        ("explain", {"name": POD}),
        ("check", {"manifest": json.dumps(pod(64))}),
        ("sql", {"query": "SELECT pod FROM pod_waits;"}),
        ("sql", {"query": "SELECT range, repeat('x', 5000) AS text FROM range(100000000)"}),
        ("explain", {"name": "ml/typo"}),
        ("sql", {"query": "FROM read_text('whypending.duckdb')"}),
        *(("sql", {"query": each}) for each in WRITES),
    )
    assert {it.name: it.annotations.read_only_hint for it in tools} == dict.fromkeys(
        ("status", "explain", "check", "sql"), True
    )
    status, explained, checked, rows, many = (json.loads(each.content[0].text) for each in results[:5])
    assert status["clusters"][0]["is_stale"]
    assert status["broken"][0]["root_cause"] == explained["findings"][0]["root_cause"] == "node_never_joined"
    assert checked["forecasts"][0]["verdict"] != "fits"
    assert {"pod": POD.removeprefix("ml/")} in rows["rows"]
    assert many["has_more_rows"]
    assert len(many["rows"]) + many["left_out"]["rows"] == assistants.MOST_ROWS
    assert len(results[4].content[0].text) <= assistants.MOST_BYTES
    assert all(each.is_error for each in results[5:])
    assert "Nothing called ml/typo is on record" in results[5].content[0].text
    assert store.read_bytes() == before
    assert [each.name for each in tmp_path.iterdir()] == [store.name]


def test_a_query_that_does_not_end_is_stopped(store, monkeypatch):
    monkeypatch.setattr(assistants, "_SQL_SECONDS", 0.5)
    server = assistants.server(api.Settings(db=str(store)), live=False)
    _, [result] = talk(server, ("sql", {"query": "SELECT sum(hash(range)) FROM range(1000000000000)"}))
    assert result.is_error


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setattr(api, "find_spec", lambda _name: None)
    with pytest.raises(api.WhypendingError, match=r"whypending\[mcp\]"):
        api.mcp(settings=api.Settings())
