"""The App's HTTP routes."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.routing import Route

from bot.github.client import AppClient
from bot.github.read_access import ReadAccessChecker
from bot.github.registration import OAUTH_CALLBACK_PATH
from bot.jobs.context import JobContext
from bot.storage.database import DATABASE_OUTAGE_ERRORS
from handlers import error_pages, monitoring, pages, repository_pages, sign_in
from handlers.setup import SetupFlow
from handlers.site import Site
from handlers.webhook import handle_webhook


def create_app(context: JobContext, setup_flow: SetupFlow) -> Starlette:
    api_url = context.config.github_api_url
    app_client = AppClient(api_url, context.credential_store)

    @asynccontextmanager
    async def close_client_on_shutdown(_: Starlette) -> AsyncIterator[None]:
        async with aclosing(app_client):
            yield

    app = Starlette(
        routes=[
            Route("/webhook", handle_webhook, methods=["POST"]),
            Route("/", repository_pages.serve_home_page),
            Route("/repos/{owner}/{name}", repository_pages.serve_history_page),
            Route("/reports/{page}.json", pages.serve_report_json),
            Route("/reports/{page}", pages.serve_report_page),
            Route("/login", sign_in.start_sign_in),
            Route(OAUTH_CALLBACK_PATH, sign_in.complete_sign_in),
            Route("/logout", sign_in.sign_out, methods=["POST"]),
            Route("/setup", setup_flow.serve_form),
            Route("/setup/callback", setup_flow.handle_callback),
            Route("/healthz", monitoring.serve_health_check),
            Route("/metrics", monitoring.serve_metrics),
        ],
        exception_handlers={
            HTTPException: error_pages.serve_http_error,
            **dict.fromkeys(DATABASE_OUTAGE_ERRORS, error_pages.serve_database_outage),
        },
        lifespan=close_client_on_shutdown,
    )
    app.state.job_context = context
    access_checker = ReadAccessChecker(app_client, api_url)
    app.state.site = Site(context.config, context.credential_store, context.database, app_client, access_checker)
    return app
