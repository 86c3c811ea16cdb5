"""/login, /login/callback and /logout."""

import hmac
import re
import secrets

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from bot.domain.errors import RefereeError
from bot.github.oauth import OAuthFlow
from bot.github.registration import OAUTH_CALLBACK_PATH
from handlers.sessions import SESSION_COOKIE, SIGN_IN_COOKIE, PendingSignIn, Session, read_session
from handlers.site import build_redirect, get_base_url, get_site, render_page

_RETURN_PATH_PATTERN = re.compile(r"/(reports|repos)/[\w./-]{1,250}", re.ASCII)


async def start_sign_in(request: Request) -> Response:
    flow = _create_flow(request)
    if flow is None:
        return render_page(request, "refusal.html", 404)
    return_path = request.query_params.get("next", "")
    if not _RETURN_PATH_PATTERN.fullmatch(return_path):
        return_path = "/"
    sign_in = PendingSignIn(secrets.token_urlsafe(24), secrets.token_urlsafe(48), return_path)
    response = build_redirect(await flow.build_authorization_url(sign_in.state, sign_in.code_verifier))
    SIGN_IN_COOKIE.set_value(response, get_site(request).credential_store, get_base_url(request), sign_in)
    return response


async def complete_sign_in(request: Request) -> Response:
    credential_store, base_url = get_site(request).credential_store, get_base_url(request)
    flow, sign_in = _create_flow(request), SIGN_IN_COOKIE.read_value(request, credential_store)
    state, code = request.query_params.get("state", ""), request.query_params.get("code")
    if flow is None or sign_in is None or not hmac.compare_digest(state.encode(), sign_in.state.encode()):
        raise HTTPException(400, "This sign-in has expired, or was started in another tab. Open your page again.")
    if request.query_params.get("error") == "redirect_uri_mismatch":
        raise HTTPException(400, f"The operator must add the callback URL {flow.callback_url} to the App on GitHub.")
    if not code:
        raise HTTPException(400, "The sign-in was cancelled on GitHub. Open your page again to retry.")
    try:
        user_token = await flow.exchange_code(code, sign_in.code_verifier)
        session = Session(await flow.fetch_login(user_token), user_token)
    except RefereeError as error:
        raise HTTPException(502, str(error)) from None
    response = build_redirect(base_url + sign_in.return_path)
    SESSION_COOKIE.set_value(response, credential_store, base_url, session)
    SIGN_IN_COOKIE.delete_value(response, base_url)
    return response


async def sign_out(request: Request) -> Response:
    """A cross-site POST carries no session cookie, and so has no effect."""
    site = get_site(request)
    flow, session = _create_flow(request), read_session(request, site.credential_store)
    response = build_redirect(f"{site.base_path}/")
    if flow and session:
        await flow.revoke_token(session.user_token)
        SESSION_COOKIE.delete_value(response, get_base_url(request))
    return response


def _create_flow(request: Request) -> OAuthFlow | None:
    site = get_site(request)
    credentials = site.credential_store.oauth_credentials
    if credentials is None:
        return None
    callback_url = get_base_url(request) + OAUTH_CALLBACK_PATH
    return OAuthFlow(site.app_client, site.config.github_api_url, credentials, callback_url)
