"""The review page and its requests, for the one person who has the address."""

import secrets
from collections.abc import Callable
from typing import Any

import flask
import waitress
from werkzeug.exceptions import HTTPException

from jshadow.errors import UserError, is_out_of_memory
from jshadow.review.actions import parse_action
from jshadow.review.desk import Conflict, Desk
from jshadow.viewer import render_page

LOOPBACK = "127.0.0.1"
_MAX_REQUEST_BYTES = 1 << 20  # Some 50,000 points of a stroke.
_THREADS = 4


def create_app(desk: Desk, token: str) -> flask.Flask:
    """Everything lies below /`token`/. A cookie would not do: browsers send it to all of this machine's ports."""
    app = flask.Flask(__name__, static_folder=None)
    app.config.update(TRUSTED_HOSTS=[LOOPBACK, "localhost"], MAX_CONTENT_LENGTH=_MAX_REQUEST_BYTES)
    nonce, photos = secrets.token_urlsafe(), f"/<_token>/photos/<int(max={len(desk.queue.entries) - 1}):number>"

    @app.before_request
    def refuse_strangers() -> None:
        request = flask.request
        given = request.path.split("/")[1]
        if not secrets.compare_digest(given.encode(), token.encode()):
            flask.abort(403, "Open the whole address that `jshadow review` has printed. It changes at each start.")
        if request.origin not in (None, f"http://{request.host}"):
            flask.abort(403, "Requests from other sites are refused.")

    @app.after_request
    def confine(response: flask.Response) -> flask.Response:
        response.headers["Content-Security-Policy"] = (
            f"default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; img-src 'self' data:; "
            "connect-src 'self'; base-uri 'none'; frame-ancestors 'none'"
        )
        response.headers["Referrer-Policy"] = "same-origin"
        response.headers["X-Content-Type-Options"] = "nosniff"
        response.headers["Cache-Control"] = "no-store"
        return response

    @app.errorhandler(Exception)
    def explain(error: Exception) -> tuple[dict[str, Any], int]:
        if isinstance(error, HTTPException):
            return {"error": error.description}, error.code or 500
        if isinstance(error, UserError | OSError):
            return {"error": str(error)}, 409 if isinstance(error, Conflict) else 422
        if is_out_of_memory(error):
            return {"error": "Out of memory."}, 500
        raise error

    @app.get("/<_token>/")
    def page(_token: str) -> bytes:
        folder, is_recovery = desk.queue.folder.resolve().name, desk.queue.is_recovery
        return render_page("review.html", nonce=nonce, folder=folder, is_recovery=is_recovery).encode(errors="replace")

    @app.get("/<_token>/photos")
    def listing(_token: str) -> list[dict[str, Any]]:
        return desk.listing()

    @app.get(photos)
    def state(_token: str, number: int) -> dict[str, Any]:
        return desk.state(number)

    @app.post(photos)
    def act(_token: str, number: int) -> dict[str, Any]:
        action = parse_action(sent := flask.request.get_json())
        return desk.act(number, action, str(sent.get("version")))

    @app.get(f"{photos}/photo.jpg")
    def photo(_token: str, number: int) -> flask.Response:
        return flask.Response(desk.photo(number), mimetype="image/jpeg")

    @app.get(f"{photos}/masks.png")
    def masks(_token: str, number: int) -> flask.Response:
        return flask.Response(desk.masks(number), mimetype="image/png")

    return app


def serve(desk: Desk, port: int, announce: Callable[[str], None]) -> None:
    """Serve until interrupted. `announce` gets the address once it works. Port 0 is any free one."""
    token = secrets.token_urlsafe(24)
    try:
        server: Any = waitress.create_server(
            create_app(desk, token),
            host=LOOPBACK,
            port=port,
            threads=_THREADS,
            max_request_body_size=_MAX_REQUEST_BYTES,
        )
    except OSError as error:
        raise UserError(f"cannot listen on port {port} ({error.strerror}). Choose another --port.") from error
    announce(f"http://{LOOPBACK}:{server.effective_port}/{token}/")
    server.run()
