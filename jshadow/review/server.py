"""The review page and its requests, for the one person who has the address."""

import re
import secrets
from collections.abc import Callable
from typing import Any

import flask
import waitress
from werkzeug.exceptions import HTTPException, SecurityError

from jshadow.errors import UserError, is_out_of_memory
from jshadow.review.actions import parse_action
from jshadow.review.session import Conflict, Session
from jshadow.viewer import render_page

LOOPBACK = "127.0.0.1"
_MAX_REQUEST_BYTES = 1 << 20  # Some 50,000 points of a stroke.
_THREADS = 4
_OTHER_HOST = "Other hosts and sites are refused. Behind a proxy, start `jshadow review` with --allow-host."


def create_app(session: Session, token: str, allow_host: str | None = None) -> flask.Flask:
    """Everything lies below /`token`/. A cookie would not do: browsers send it to all of this machine's ports."""
    app = flask.Flask(__name__, static_folder=None)
    hosts, origins = _proxy(allow_host) if allow_host else ([], [])
    app.config.update(TRUSTED_HOSTS=[LOOPBACK, "localhost", *hosts], MAX_CONTENT_LENGTH=_MAX_REQUEST_BYTES)
    nonce, photos = secrets.token_urlsafe(), f"/<_token>/photos/<int(max={len(session.names) - 1}):number>"

    @app.before_request
    def refuse_strangers() -> None:
        request = flask.request
        given = request.path.split("/")[1]
        if not secrets.compare_digest(given.encode(), token.encode()):
            flask.abort(403, "Open the whole address that `jshadow review` has printed. It changes at each start.")
        if request.origin not in (None, f"http://{request.host}", *origins):
            flask.abort(403, _OTHER_HOST)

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
            return {"error": _OTHER_HOST if isinstance(error, SecurityError) else error.description}, error.code or 500
        if isinstance(error, UserError | OSError):
            return {"error": str(error)}, 409 if isinstance(error, Conflict) else 422
        if is_out_of_memory(error):
            return {"error": "Out of memory."}, 500
        raise error

    @app.get("/<_token>/")
    def page(_token: str) -> bytes:
        values = {"nonce": nonce, "folder": session.workspace.folder.resolve().name}
        return render_page("review.html", run=session.workspace.manifest.run, **values).encode(errors="replace")

    @app.get("/<_token>/photos")
    def listing(_token: str) -> dict[str, Any]:
        return session.listing()

    @app.post("/<_token>/<any(undo, redo):way>")
    def travel(_token: str, way: str) -> dict[str, Any]:
        return session.travel(is_redo=way == "redo")

    @app.post("/<_token>/publish")
    def publish(_token: str) -> dict[str, Any]:
        return session.publish()

    @app.get(photos)
    def state(_token: str, number: int) -> dict[str, Any]:
        return session.state(number)

    @app.post(photos)
    def act(_token: str, number: int) -> dict[str, Any]:
        action = parse_action(sent := flask.request.get_json())
        return session.act(number, action, str(sent.get("version")))

    @app.get(f"{photos}/photo.jpg")
    def photo(_token: str, number: int) -> flask.Response:
        return flask.Response(session.photo(number), mimetype="image/jpeg")

    @app.get(f"{photos}/masks.png")
    def masks(_token: str, number: int) -> flask.Response:
        return flask.Response(session.masks(number), mimetype="image/png")

    return app


def serve(session: Session, port: int, announce: Callable[[str], None], allow_host: str | None = None) -> None:
    """Serve until interrupted. `announce` gets the address once it works. Port 0 is any free one."""
    token = secrets.token_urlsafe(24)
    try:
        server: Any = waitress.create_server(
            create_app(session, token, allow_host),
            host=LOOPBACK,
            port=port,
            threads=_THREADS,
            max_request_body_size=_MAX_REQUEST_BYTES,
        )
    except OSError as error:
        raise UserError(f"cannot listen on port {port} ({error.strerror}). Choose another `port=`.") from error
    announce(f"http://{LOOPBACK}:{server.effective_port}/{token}/")
    server.run()


def _proxy(address: str) -> tuple[list[str], list[str]]:
    """The host name that a proxy at `address` may pass on, and the origins of the pages that it serves."""
    if not (found := re.fullmatch(r"(?:https?://)?([a-z0-9][a-z0-9.-]*)(:\d+)?/?", address.lower())):
        raise UserError(f"`allow_host=` takes one host, such as hub.example.org or hub:8443, and not '{address}'.")
    host, port = found[1], "" if found[2] in (None, ":80", ":443") else found[2]
    return [host], [f"{scheme}://{host}{port}" for scheme in ("https", "http")]
