"""The web app: one page, and a process of its own for each run."""

import os

FIRST_PORT, PORTS_TRIED = 7860, 100


def launch(*, public: bool, port: int | None = None) -> None:
    """A public app takes no model name, path or URL. The other kind listens on loopback only."""
    from dip_hf.app.server import serve

    # A Space tells its app where to listen through these two variables.
    host = os.environ.get("GRADIO_SERVER_NAME", "127.0.0.1") if public else "127.0.0.1"
    if port is None and (named := os.environ.get("GRADIO_SERVER_PORT")):
        port = int(named)
    ports = range(FIRST_PORT, FIRST_PORT + PORTS_TRIED) if port is None else [port]
    serve(host, ports, public=public)
