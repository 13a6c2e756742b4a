import hashlib
import io
import tarfile
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from aucraft.data.named import NAMED, open_named
from aucraft.errors import InputError
from tests.images.pictures import encoded, noise
from tests.named.files import cifar10_files, put

TABLE = b"smiles,NR-AR\n" + b"CCO,1\nCC,0\n" * 50


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(self.server.status)
        self.send_header("Content-Length", len(self.server.body))
        self.end_headers()
        self.wfile.write(self.server.body[: self.server.cut])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def serve(data, monkeypatch):
    """Point a named set at a server of our own, which holds `body`."""
    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def point(name, file, body):
        server.body, server.status, server.cut, server.requests = body, 200, None, 0
        url = f"http://127.0.0.1:{server.server_port}/{file}?download=1"
        download = replace(NAMED[name].download, url=url, checksum=f"md5:{hashlib.md5(body).hexdigest()}")
        monkeypatch.setitem(NAMED, name, replace(NAMED[name], download=download))
        return server

    yield point
    server.shutdown()
    server.server_close()


def tarball(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def stored(folder):
    return sorted(path.name for path in folder.rglob("*") if not path.is_dir() and path.suffix != ".lock")


def test_a_file_is_downloaded_once_and_again_if_damaged(serve):
    server = serve("tox21", "tox21.csv", TABLE)
    assert NAMED["tox21"].status() == "downloadable"
    assert len(open_named("tox21").frame) == len(open_named("tox21").frame) == 100
    assert (server.requests, NAMED["tox21"].status()) == (1, "found")
    (NAMED["tox21"].cache() / "tox21.csv").write_bytes(TABLE[:40])
    assert (len(open_named("tox21").frame), server.requests) == (100, 2)


def test_supplied_files_come_first(serve, data):
    server = serve("tox21", "tox21.csv", TABLE)
    put(data / "molecules", {"tox21.csv": "smiles,NR-AR\nC,1\n"})
    assert (len(open_named("tox21").frame), server.requests) == (1, 0)


@pytest.mark.parametrize(
    ("fault", "value", "message"),
    [("cut", 100, "cut off"), ("body", TABLE.lower(), "checksum"), ("status", 404, "answered 404")],
    ids=["cut", "checksum", "absent"],
)
def test_a_failed_download_leaves_nothing_and_can_be_retried(serve, data, tmp_path, fault, value, message):
    server = serve("tox21", "tox21.csv", TABLE)
    sound = getattr(server, fault)
    setattr(server, fault, value)
    with pytest.raises(InputError, match=message) as refusal:
        open_named("tox21")
    assert str(data) in str(refusal.value)
    assert (stored(tmp_path), NAMED["tox21"].status()) == ([], "downloadable")
    setattr(server, fault, sound)
    assert len(open_named("tox21").frame) == 100


def test_an_archive_gives_up_only_the_files_that_are_wanted(serve, tmp_path):
    wanted = cifar10_files(20)
    others = {
        "../outside.bin": b"x",
        "cifar-10-batches-bin/../../../outside.bin": b"x",
        str(tmp_path / "outside.bin"): b"x",
        "cifar-10-batches-bin/link.bin": str(tmp_path / "outside.bin"),
    }
    server = serve("cifar10", "cifar.tar.gz", tarball(others | wanted))
    assert len(open_named("cifar10").frame) == len(open_named("cifar10").frame) == 50 + 5 + 20
    assert server.requests == 1
    assert stored(tmp_path) == [name.split("/")[1] for name in wanted]

    next(tmp_path.rglob("test_batch.bin")).unlink()
    assert (len(open_named("cifar10").frame), server.requests) == (75, 2)


def test_a_zip_is_unpacked(serve, tmp_path):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in ("PetImages/Cat/0.jpg", "PetImages/Dog/1.jpg", "PetImages/Dog/Thumbs.db"):
            archive.writestr(name, encoded(noise(), "JPEG"))
    serve("cat-vs-dog", "pets.zip", buffer.getvalue())
    assert list(open_named("cat-vs-dog").frame["image"]) == ["Dog/1.jpg"]
    assert stored(tmp_path / "cache" / "datasets") == ["0.jpg", "1.jpg"]


def test_an_archive_copied_by_hand_is_checked_and_kept(serve, data):
    body = tarball(cifar10_files(20))
    server = serve("cifar10", "cifar.tar.gz", body)
    put(data, {"cifar.tar.gz": body[:-9]})
    with pytest.raises(InputError, match=r"cifar\.tar\.gz does not match its checksum"):
        open_named("cifar10")
    put(data, {"cifar.tar.gz": body})
    assert (len(open_named("cifar10").frame), server.requests, stored(data)) == (75, 0, ["cifar.tar.gz"])
