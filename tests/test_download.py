import io
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from longdoc.data.corpora import newsgroups
from longdoc.data.download import obtain
from longdoc.errors import LongdocError


def archive():
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        entry = tarfile.TarInfo("./20news-18828/sci.space/1")
        entry.size = 5
        tar.addfile(entry, io.BytesIO(b"Orbit"))
    return buffer.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if self.path == "/missing":
            return self.send_error(404)
        body = b"<html>Please sign in</html>" if self.path == "/page" else archive()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body) + 100 * (self.path == "/cut")))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("LONGDOC_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.requests, running.url = [], f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        yield running
        running.shutdown()


def test_jobs_that_start_together_download_once_with_a_progress_bar(server, capsys):
    with ThreadPoolExecutor(4) as pool:
        loaded = list(pool.map(lambda _: newsgroups.load(url=f"{server.url}/posts"), range(4)))
    assert [[document.text for document in documents] for documents in loaded] == [["Orbit"]] * 4
    assert server.requests == ["/posts"]
    assert "100%" in capsys.readouterr().err


def test_a_local_copy_is_preferred_and_its_folder_is_only_read(server, tmp_path, monkeypatch):
    folder = tmp_path / "data"
    folder.mkdir()
    (folder / "20news-18828.tar.gz").write_bytes(archive())
    monkeypatch.setenv("LONGDOC_DATA", str(folder))
    assert len(newsgroups.load(url=f"{server.url}/posts")) == 1
    assert server.requests == []
    assert tarfile.is_tarfile(obtain("another", f"{server.url}/another"))
    assert [path.name for path in folder.iterdir()] == ["20news-18828.tar.gz"]


@pytest.mark.parametrize(("path", "reason"), [("missing", "404"), ("cut", "IncompleteRead"), ("page", "kind of file")])
def test_a_failed_download_says_what_to_get_and_keeps_nothing(server, tmp_path, path, reason):
    with pytest.raises(LongdocError) as error:
        newsgroups.load(url=f"{server.url}/{path}")
    for expected in (reason, f"from {server.url}/{path}", "as 20news-18828.tar.gz", "set LONGDOC_DATA"):
        assert expected in str(error.value)
    assert {file.suffix for file in (tmp_path / "cache" / "longdoc-cache" / "downloads").iterdir()} <= {".lock"}


def test_the_message_names_the_users_own_data_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("LONGDOC_DATA", str(tmp_path))
    with pytest.raises(LongdocError, match=r"dataset\.url is not set") as error:
        newsgroups.load()
    assert str(tmp_path / "20news-18828.tar.gz") in str(error.value)
