import base64
import hmac
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from searoom import Policy, Request, Runtime, SearoomError
from searoom.policy import Webhook, webhook
from tests.policy.judging import ANN, agent

SECRET = "a-secret-of-enough-length"
REQUEST = Request("r:1", "approval", "Öffnen?\r\nx: y", "r#1.1", "ann")


@pytest.fixture
def server(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.got.append((self.rfile.read(int(self.headers["content-length"])), dict(self.headers)))
            self.send_response(server.statuses.pop(0) if server.statuses else 204)
            self.send_header("location", server.url)
            self.end_headers()

        def log_message(self, *args):
            pass

    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(webhook, "PAUSES", (0, 0))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.got, server.statuses, server.url = [], [], f"http://127.0.0.1:{server.server_port}/private"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


async def test_each_request_is_posted_once(server):
    async with Runtime("memory://", notify=Webhook(server.url, SECRET)) as runtime:
        run = await runtime.run(agent(Policy()), "Go.", user=ANN)
        await runtime.resume(run.id)
    [payload] = (Webhook.verify(*each, SECRET) for each in server.got)
    assert (payload["type"], payload["data"]["id"]) == ("request.approval", run.pending[0].id)


def test_the_signature_is_that_of_standard_webhooks(server):
    Webhook(server.url, "whsec_" + base64.b64encode(b"k" * 24).decode())(REQUEST)
    [(body, headers)] = server.got
    signed = f"{headers['Webhook-Id']}.{headers['Webhook-Timestamp']}.".encode() + body
    assert (
        headers["Webhook-Signature"]
        == "v1," + base64.b64encode(hmac.digest(b"k" * 24, signed, "sha256")).decode()
    )


def test_a_forged_or_stale_delivery_is_refused(server, monkeypatch):
    Webhook(server.url, SECRET)(REQUEST)
    [(body, headers)] = server.got
    assert Webhook.verify(body.decode(), headers, SECRET)["data"]["text"] == REQUEST.text
    changed = ({**headers, name: "é1"} for name in headers if name.startswith("Webhook"))
    for each in [(body + b" ", headers, SECRET), (body, headers, SECRET + "x"), (body, {}, SECRET)] + [
        (body, other, SECRET) for other in changed
    ]:
        with pytest.raises(SearoomError, match="signature"):
            Webhook.verify(*each)
    monkeypatch.setattr(time, "time", lambda later=time.time() + 400: later)  # noqa: B008
    with pytest.raises(SearoomError, match="last 300 s"):
        Webhook.verify(body, headers, SECRET)


def test_a_passing_fault_is_retried_under_the_same_id(server):
    server.statuses += [503, 429]
    Webhook(server.url, SECRET)(REQUEST)
    assert (len(server.got), len({headers["Webhook-Id"] for _, headers in server.got})) == (3, 1)


@pytest.mark.parametrize(("status", "tries"), [(307, 1), (401, 1), (500, 3)])
async def test_a_failure_is_logged_and_the_request_stays_open(server, caplog, status, tries):
    server.statuses += [status] * 3
    async with Runtime("memory://", notify=Webhook(server.url, SECRET)) as runtime:
        run = await runtime.run(agent(Policy()), "Go.", user=ANN)
    assert (len(run.pending), len(server.got)) == (1, tries)
    assert f"answered {status}" in caplog.text
    assert "private" not in caplog.text


@pytest.mark.parametrize(
    ("url", "secret"),
    [
        (each, SECRET)
        for each in ("file:///x", "hook", "http://", "http://a:b@c/", "http://a/\n", "http://a:x", None)
    ]
    + [("https://example.com", each) for each in ("short", "whsec_!", None)],
)
def test_bad_settings_are_refused_at_once(url, secret):
    with pytest.raises(SearoomError):
        Webhook(url, secret)
