"""The routes. None of them changes anything."""

import logging
from collections.abc import Callable

import flask
import msgspec
from flask import Response, request
from werkzeug import wrappers
from werkzeug.exceptions import BadRequest, HTTPException

from farm.artifacts import LostArtifactError, Workspace
from farm.errors import FarmError, InputError
from farm.report.metrics import CONTENT_TYPE, export_metrics, run_of_check
from farm.report.schedules import Schedules
from farm.report.web.history_pages import history_page, runs_page, series_index
from farm.report.web.job_pages import front_page, job_page
from farm.report.web.pages import POLICY, render
from farm.report.web.run_page import files_of, run_page
from farm.report.web.server import refusal
from farm.scheduler import current_result
from farm.store import Database, Run, find_run, list_runs

_HEADERS = {
    "Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}

_log = logging.getLogger(__name__)


def create_app(
    database: Database,
    workspace: Workspace,
    schedules: Callable[[], Schedules] = Schedules,
    token: str | None = None,
) -> flask.Flask:
    """The Flask application that serves the pages and /metrics."""
    app = flask.Flask(__name__, static_folder=None)
    _guard(app, token)

    def named(name: str) -> Run:
        with database.read() as connection:
            return find_run(connection, name)

    def given(name: str) -> str:
        return request.args.get(name, "")

    @app.get("/")
    def front() -> str:
        return front_page(database, schedules())

    @app.get("/jobs/<path:name>")
    def job(name: str) -> str:
        return job_page(database, name, given("run"))

    @app.get("/runs")
    def run_list() -> str:
        before = request.args.get("before", 0, type=int) if given("before").isascii() else 0
        if given("before") and not 0 < before < 2**31:
            raise BadRequest("`before` is not the number of a run; follow the link to older runs")
        return runs_page(database, {n: given(n) for n in ("model", "job", "verdict")}, before)

    @app.get("/runs/<name>")
    def run(name: str) -> str:
        return run_page(database, workspace, named(name))

    @app.get("/runs/<name>.json")
    def run_json(name: str) -> Response:
        result = current_result(database, workspace, named(name))
        return Response(msgspec.json.encode(result), mimetype="application/json")

    @app.get("/runs/<name>/files/<digest>")
    def run_file(name: str, digest: str) -> Response:
        file_name = files_of(database, workspace, named(name)).get(digest)
        if file_name is None:
            raise InputError("the run has no such file; its page links to those that it has")
        try:
            path = workspace.artifacts.path(digest)
        except LostArtifactError:
            raise InputError("the file has left the store; submit the run again") from None
        waves = file_name.endswith(".fst")
        kind = "application/octet-stream" if waves else "text/plain"
        return flask.send_file(path, kind, as_attachment=waves, download_name=file_name)

    @app.get("/check")
    def check() -> wrappers.Response:
        found = run_of_check(database, schedules(), given("farm_job"), given("cell"))
        return flask.redirect(flask.url_for("run", name=found.id))

    @app.get("/history")
    def all_series() -> str:
        return series_index(database, given("model"))

    @app.get("/history/<series>")
    def history(series: str) -> str:
        return history_page(database, series, given("cell"), given("layer"))

    @app.get("/metrics")
    def metrics() -> Response:
        text = export_metrics(database, schedules(), request.url_root)
        return Response(text, content_type=CONTENT_TYPE)

    @app.get("/healthz")
    def health() -> Response:
        try:
            with database.read() as connection:
                list_runs(connection, limit=1)
        except FarmError:
            # This route needs no token, so it does not name the database.
            return Response("the database does not answer\n", 503, mimetype="text/plain")
        return Response("ok\n", mimetype="text/plain")

    return app


def _guard(app: flask.Flask, token: str | None) -> None:
    @app.before_request
    def admit() -> Response | None:
        return None if request.endpoint == "health" else refusal(request, token)

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(FarmError)
    def explain(error: FarmError) -> tuple[str, int]:
        if isinstance(error, InputError):
            return render("error", title="Not found", message=str(error)), 404
        _log.warning("%s", error)
        return render("error", title="The farm cannot answer", message=str(error)), 503

    @app.errorhandler(HTTPException)
    def explain_status(error: HTTPException) -> tuple[str, int, list[tuple[str, str]]]:
        page = render("error", title=error.name, message=error.description)
        return page, error.code or 500, error.get_headers()
