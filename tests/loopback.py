"""A web server on this machine, for the tests of downloads."""

import contextlib
import functools
import http.server
import threading


@contextlib.contextmanager
def serving(folder, monkeypatch):
    """The address at which the files of `folder` are served, for a block."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
