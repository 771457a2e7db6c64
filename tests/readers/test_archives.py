import gzip
import io
import sys
import tarfile
import zipfile
from types import SimpleNamespace

import pytest

from tests.decoding.objects import event, pod
from tests.readers.helpers import lines, read, read_paths, sample
from whypending.ingest.readers import limits
from whypending.model.errors import InputError
from whypending.model.records import Rejected

FILES = {
    "a/events.json.gz": gzip.compress(lines([event("a"), event("b")]).encode()),
    "a/pod.txt": sample("describe-pod.txt").encode(),
    "b/README": b"This bundle was collected on a Tuesday.",
    "b/core": b"\x7fELF" + bytes(range(4)) * 100,
    ".git/pod.json": lines([pod()]).encode(),
}


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def tarred(files):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(f"./{name}")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return content.getvalue()


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


@pytest.mark.parametrize("pack", [zipped, tarred, lambda files: tarred({"inner.zip": zipped(files)})])
def test_an_archive_reads_like_its_folder_from_a_file_or_a_pipe(pack, tmp_path, monkeypatch):
    folder = read_paths(write(tmp_path / "folder", FILES))
    assert (
        folder.tally.result().summary()
        == "Read 5 Event, 1 Pod; skipped 1 file in no known format, 1 binary file; rejected 0."
    )
    archive = read_paths(write(tmp_path, {"bundle": pack(FILES)}) / "bundle")
    assert archive.records == folder.records
    assert archive.tally.bytes_read == archive.tally.bytes_total
    pipe = SimpleNamespace(read=io.BytesIO(pack(FILES)).read, seekable=lambda: False)
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=pipe))
    assert read_paths("-").records == folder.records


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("name", ["describe-pod.txt", "get-events-watch.json", "get-events-v1.yaml"])
def test_powershells_encodings(name, encoding, tmp_path):
    write(tmp_path, {name: sample(name).replace("\n", "\r\n").encode(encoding)})
    assert read_paths(tmp_path / name).records == read(sample(name)).records


@pytest.mark.parametrize("pack", [lambda data: gzip.compress(data), lambda data: tarred({"a": data})])
def test_an_archive_that_is_cut_short_gives_what_came_before(pack, tmp_path):
    content = pack(lines(event(str(number)) for number in range(2000)).encode())
    result = read_paths(write(tmp_path, {"cut": content[: len(content) // 2]}) / "cut")
    assert 500 < len(result.facts) < 2000
    assert "the archive is damaged or cut short" in result.of(Rejected)[-1].error


def test_limits_on_archives(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FREE_EXPANSION_BYTES", limits.MIB)
    nested = b"{}"
    for _ in range(limits.MAX_ARCHIVE_DEPTH + 1):
        nested = gzip.compress(nested)
    write(tmp_path, {"bomb": zipped({"a.json": b"{" + b" " * 8 * limits.MIB}), "nested": nested})
    with pytest.raises(InputError, match="expands past the limit of 250 times"):
        read_paths(tmp_path / "bomb")
    with pytest.raises(InputError, match="nests archives deeper than the limit"):
        read_paths(tmp_path / "nested")


def test_a_missing_path_is_refused_before_anything_is_read(tmp_path):
    with pytest.raises(InputError, match="There is no file or folder"):
        read_paths(write(tmp_path, FILES), tmp_path / "missing")


def test_a_file_that_gives_nothing_beside_one_that_does_is_pointed_out(tmp_path):
    write(tmp_path, FILES)
    (warning,) = read_paths(tmp_path / "a/pod.txt", tmp_path / "b/core").tally.warnings
    assert "b/core" in warning
