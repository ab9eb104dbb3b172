"""A small HTTP service that fits a line for each request, with progress and cancellation.

    POST /fits         {"x": [...], "y": [...], "draws": 1000, "thin": 1}  ->  {"id": "1"}
    GET /fits/ID       the status, the progress, and the means of the draws so far
    DELETE /fits/ID    cancels the fit, and forgets it

``python examples/service.py`` tries it with three requests at once. With ``--port 8000`` it
serves until it is interrupted. It listens on loopback only, and has no authentication.
"""

import argparse
import contextlib
import itertools
import json
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor, wait
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

import probkit as pk

MODEL = pk.Model(
    intercept=pk.Normal(0, 10),
    slope=pk.Normal(0, 10),
    sigma=pk.HalfNormal(5),
    y=lambda intercept, slope, sigma, x: pk.Normal(intercept + slope * x, sigma),
)


class Fits:
    """The runs by id. Compiled code releases the GIL, so threads fit them side by side."""

    def __init__(self):
        self._pool = ThreadPoolExecutor(4)
        self._fits = {}
        self._ids = itertools.count(1)

    def start(self, x, y, draws=1000, thin=1):
        x, y = np.asarray(x, float), np.asarray(y, float)
        run = pk.Run(MODEL.observe(x=x, y=y), draws=draws, thin=thin, threads=1, progress=False)
        key = str(next(self._ids))
        self._fits[key] = run, self._pool.submit(run.advance)
        return {"id": key}

    def describe(self, key):
        return self._describe(*self._fits[key])

    def cancel(self, key):
        run, future = self._fits.pop(key)
        run.cancel()
        if future.cancel():  # it was still in the queue
            return {"status": "cancelled"}
        wait([future])
        return self._describe(run, future)

    def close(self):
        for key in list(self._fits):
            self.cancel(key)
        self._pool.shutdown()

    @staticmethod
    def _describe(run, future):
        if future.done() and future.exception():
            return {"status": "failed", "error": str(future.exception())}
        report = {"status": run.status, "progress": run.progress, "draws": run.draws}
        if run.draws:
            report["means"] = {name: float(x.mean()) for name, x in run.result().posterior.items()}
        if report["status"] != "running":
            report["problems"] = run.problems
        return report


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        if self.path != "/fits":
            self._send(404, {"error": "Post to /fits."})
            return
        try:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self._send(202, self.server.fits.start(**request))
        except (TypeError, ValueError, pk.ProbkitError) as error:
            self._send(400, {"error": str(error)})

    def do_GET(self):
        self._with_fit(self.server.fits.describe)

    def do_DELETE(self):
        self._with_fit(self.server.fits.cancel)

    def _with_fit(self, action):
        try:
            self._send(200, action(self.path.removeprefix("/fits/")))
        except KeyError:
            self._send(404, {"error": "There is no such fit."})

    def _send(self, code, content):
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *args):
        pass


@contextlib.contextmanager
def serving(port):
    """Serve on a thread, and yield the address."""
    pk.sample(pk.Normal(0, 1), draws=10)  # imports ArviZ now, and not in the first request
    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        server.fits = Fits()
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/fits"
        finally:
            server.shutdown()
            server.fits.close()


def call(method, url, content=None):
    body = None if content is None else json.dumps(content).encode()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(urllib.request.Request(url, body, method=method)) as response:
        return json.load(response)


def client(url, slope, thin):
    """Ask for a fit and watch it. One that is thinned takes too long, and is cancelled."""
    x = np.linspace(-1, 1, 100)
    y = np.random.default_rng(1).normal(slope * x, 0.3)
    fit = url + "/" + call("POST", url, {"x": x.tolist(), "y": y.tolist(), "thin": thin})["id"]
    while (report := call("GET", fit))["status"] == "running":
        if thin > 1 and report["draws"] >= 3:
            return call("DELETE", fit)
        time.sleep(0.05)
    return report


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--port", type=int, default=0)
    port = parser.parse_args().port
    with serving(port) as url, contextlib.suppress(KeyboardInterrupt):
        print(f"Serving at {url}")
        if port:
            threading.Event().wait()
        with ThreadPoolExecutor(3) as clients:
            for report in clients.map(client, [url] * 3, [1, -2, 3], [1, 1, 10_000]):
                print(report)
