"""`longdoc serve`, through real connections on this machine's loopback."""

import asyncio
import http.client
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest
import tiny

from longdoc import Classifier, LongdocError
from longdoc.inference.serving.batcher import Batcher

TEXTS = [row["text"] for row in tiny.rows(count=24, after=200, seed=4)]
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def run(train):
    rows = [row | {"label": MARKUP if row["label"] == "land" else row["label"]} for row in tiny.rows()]
    return train("method=auto", "method.tier=sparse", rows=rows)


@contextmanager
def serving(run, *options, key=""):
    words = [sys.executable, "-m", "longdoc", "serve", run, "--port=0", *options]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(words, env=os.environ | {"LONGDOC_API_KEY": key}, **streams) as process:
        try:
            address = re.fullmatch(r"Serving on (http://127\.0\.0\.1:\d+)\n", line := process.stdout.readline())
            assert address, line
            with httpx.Client(base_url=address[1], timeout=60, trust_env=False) as client:
                yield client, process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def client(run):
    with serving(run, "--max-body=0.1") as (client, _):
        yield client


@contextmanager
def begun(client, length, extra=b""):
    """A request whose body is yet to be sent."""
    with socket.create_connection(("127.0.0.1", client.base_url.port), timeout=60) as connection:
        head = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        connection.sendall(head + extra + b"Content-Length: %d\r\n\r\n" % length)
        yield connection


def answer(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response.status, json.loads(response.read())


def test_clients_side_by_side_each_get_the_rows_of_predict(client, run):
    classifier = Classifier.load(run)
    requests = [{"texts": [*TEXTS[n : n + n % 4], " "], "evidence": n % 2} for n in range(20)]
    requests += [{"texts": []}, {"texts": TEXTS[:2], "accuracy": 0.9}]
    with ThreadPoolExecutor(8) as clients:
        answers = clients.map(lambda body: client.post("/predict", json=body).json(), requests)
    assert [one["rows"] for one in answers] == [classifier.predict(**body) for body in requests]
    assert client.get("/health").json()["status"] == "ok"
    assert {"/predict", "/health"} <= set(client.get("/openapi.json").json()["paths"])


def test_the_server_says_how_far_to_trust_it_and_what_to_label(client, run):
    classifier = Classifier.load(run)
    assert set(client.post("/predict", json={"texts": TEXTS[:1]}).json()) == {"rows"}
    promise, warning = client.post("/predict", json={"texts": ["قررت المحكمة"] * 5, "accuracy": 0.9}).json()["notices"]
    assert promise == str(classifier.acceptance(0.9)) and warning.startswith("5 of 5 documents are unlike")
    chosen = client.post("/suggest", json={"texts": TEXTS, "count": 3}).json()["rows"]
    assert len(chosen) == 3 and chosen == classifier.suggest(TEXTS, 3)
    assert client.post("/suggest", json={"texts": [" "]}).status_code == 422
    assert client.post("/review").json() == {"rows": classifier.review()}


def test_waiting_requests_share_a_batch_and_a_bad_one_fails_alone():
    calls, entered, released = [], threading.Event(), threading.Event()

    class Model:
        def predict(self, texts, batch_size):
            calls.append(texts)
            entered.set()
            released.wait()
            if "bad" in texts:
                raise LongdocError("bad")
            return [{"text": text} for text in texts]

    async def requests(*others):
        batcher = Batcher(Model(), 64)
        first = asyncio.create_task(batcher.predict(["first"]))
        await asyncio.to_thread(entered.wait)
        waiting = [asyncio.create_task(batcher.predict(texts)) for texts in others]
        await asyncio.sleep(0)
        released.set()
        return (await asyncio.gather(first, *waiting, return_exceptions=True))[1:]

    assert asyncio.run(requests(["a", "b"], ["c"]))[1] == [{"text": "c", "id": "0"}]
    assert calls == [["first"], ["a", "b", "c"]]
    entered.clear(), released.clear()
    bad, good = asyncio.run(requests(["bad"], ["c"]))
    assert isinstance(bad, LongdocError) and good == [{"text": "c", "id": "0"}]


@pytest.mark.parametrize(
    "body",
    [
        '{"texts": "one"}',
        '{"texts": [1]}',
        '{"texts": ["a"], "evidence": -1}',
        '{"texts": ["a"], "accuracy": 98}',
        '{"texts": ["a"], "accuracy": NaN}',
        '{"path": "cases.csv", "\\ud800": 1}',
        "{",
        json.dumps({"texts": ["a"] * 1001}),
    ],
    ids=lambda body: body[:30],
)
def test_a_bad_request_is_told_why(client, body):
    response = client.post("/predict", content=body, headers={"Content-Type": "application/json"})
    assert response.status_code == 422 and 10 < len(response.json()["detail"]) < 500


def test_a_path_is_only_text_and_so_is_a_broken_character(client, run, tmp_path):
    (path := tmp_path / "case.txt").write_text(tiny.clue("tax"))
    texts = [str(path), path.as_uri(), "levy \ud800 duty"]
    body = json.dumps({"texts": texts, "evidence": 1})
    response = client.post("/predict", content=body, headers={"Content-Type": "application/json"})
    assert response.json()["rows"] == Classifier.load(run).predict(texts, evidence=1)
    assert client.post("/text", params={"kind": str(path)}, content=b"x").status_code == 422


def test_a_large_body_is_refused_before_it_is_sent_or_as_it_passes_the_limit(client):
    with begun(client, 10**9) as connection:
        assert answer(connection) == (413, {"detail": "The body is too large: the limit is 100,000 bytes."})
    for route in ("/predict", "/text?kind=txt"):
        assert client.post(route, content=iter([b" " * 60_000] * 2)).status_code == 413


def test_with_no_key_only_this_machines_names_are_answered(client, run, refusal, monkeypatch):
    assert client.get("/health", headers={"Host": "another.test"}).status_code == 400
    assert "Cannot listen" in refusal("serve", run, f"--port={client.base_url.port}")
    monkeypatch.delenv("LONGDOC_API_KEY", raising=False)
    monkeypatch.setattr(socket, "create_server", None)
    for host in ("0.0.0.0", "::", "", "another.test"):
        assert "LONGDOC_API_KEY" in refusal("serve", run, f"--host={host}")


def test_a_key_a_full_queue_sigterm_and_a_log_with_no_text(run):
    body, key = json.dumps({"texts": [tiny.clue("tax")]}).encode(), {"Authorization": "Bearer open sesame"}
    with serving(run, "--queue=1", key="open sesame") as (client, process):
        for wrong in ({}, {"Authorization": "Bearer open"}, {"Authorization": "Bearer é".encode()}):
            assert client.post("/predict", json={"texts": ["levy"]}, headers=wrong).status_code == 401
        assert client.post("/predict?levy", json={"texts": "levy"}, headers=key).status_code == 422
        old = ("Le levy était déjà à côté du café. " * 9).encode("cp1252")
        assert "levy était" in client.post("/text?kind=TXT", content=old, headers=key).json()["text"]
        assert client.post("/text?kind=pdf", content=b"levy", headers=key).status_code == 422
        with begun(client, len(body), b"Authorization: Bearer open sesame\r\nExpect: 100-continue\r\n") as held:
            assert b"100 Continue" in held.recv(100)
            full = client.post("/predict", json={"texts": ["levy"]}, headers=key)
            assert (full.status_code, full.headers["Retry-After"]) == (503, "1")
            assert client.get("/health").status_code == 200
            process.send_signal(signal.SIGTERM)
            with pytest.raises(httpx.TransportError):
                while True:
                    client.get("/health")
            held.sendall(body)
            status, content = answer(held)
        assert (status, content["rows"][0]["prediction"]) == (200, "tax")
        assert process.wait(60) == 143 and process.stdout.read() == ""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_pages_in_a_browser(run):
    from playwright.sync_api import expect, sync_playwright

    text = f"😀😀 {MARKUP} {TEXTS[2]}"
    (row,) = Classifier.load(run).predict([text], evidence=3)
    with serving(run, key="sesame") as (client, _), sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page, requests, errors = browser.new_page(), [], []
        expect.set_options(timeout=30_000)
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(str(client.base_url))
        page.fill("#text", text)
        page.click("#submit")
        expect(page.locator("#status")).to_have_text("Enter this server's key.")
        page.fill("#key", "sesame")
        page.click("#submit")
        expect(page.locator("#prediction")).to_have_text(MARKUP)
        passages = sorted(row["evidence"], key=lambda passage: passage["start"])
        assert page.locator("mark").all_text_contents() == [passage["text"] for passage in passages] != []
        telling = [text[word["start"] : word["end"]] for one in passages for word in one["telling_words"]]
        assert page.locator("mark b").all_text_contents() == telling != []
        assert page.locator("#marked").text_content() == text and page.locator("img").count() == 0

        dropped = "html => { const data = new DataTransfer(); data.items.add(new File([html], 'a.html')); return data }"
        transfer = page.evaluate_handle(dropped, f"<p>{tiny.clue('labour')}</p>")
        page.dispatch_event("#text", "drop", {"dataTransfer": transfer})
        expect(page.locator("#prediction")).to_have_text("labour")
        expect(page.locator("#text")).to_have_value(tiny.clue("labour"))

        page.click("text=API")
        expect(page.locator("[data-path='/predict']")).to_be_visible()
        assert not errors and all(url.startswith((str(client.base_url), "data:")) for url in requests)
