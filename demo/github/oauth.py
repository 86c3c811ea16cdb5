"""The website's side of the OAuth web application flow. The authorization page asks for a login and no password."""

import secrets
from base64 import urlsafe_b64encode
from collections.abc import Callable, Mapping
from hashlib import sha256
from urllib.parse import parse_qsl, urlencode

from demo.github.app import FakeApp
from demo.github.http_messages import ApiError, Request, Response, build_json_response, extract_credential

USER_TOKEN_LIFETIME_SECONDS = 8 * 3600
_AUTHORIZATION_PAGE = b"""<!doctype html>
<title>Fake GitHub</title>
<form method="post"><label>Login <input name="login"></label> <button>Authorize</button></form>
"""


class FakeOAuth:
    def __init__(self, app: FakeApp) -> None:
        self.login_by_token: dict[str, str] = {}
        self.routes: dict[str, Callable[..., Response]] = {
            "GET /login/oauth/authorize": self._serve_authorization_page,
            "POST /login/oauth/authorize": self._authorize_user,
            "POST /login/oauth/access_token": self._exchange_code,
        }
        self._app = app
        self._grant_by_code: dict[str, tuple[str, Mapping[str, str]]] = {}  # the login and the authorization query

    def create_user_token(self, login: str) -> str:
        token = f"ghu_{secrets.token_hex(18)}"
        self.login_by_token[token] = login
        return token

    def authenticate_user(self, request: Request) -> str:
        """Return the login of the user token in `request`, or raise a 401 ApiError."""
        login = self.login_by_token.get(extract_credential(request))
        if login is None:
            raise ApiError(401, "Bad credentials")
        return login

    def _serve_authorization_page(self, request: Request) -> Response:
        self._validate_client(request.query)
        return Response(200, _AUTHORIZATION_PAGE, {"Content-Type": "text/html"})

    def _authorize_user(self, request: Request) -> Response:
        """Redirect to the App with a code. An empty login simulates a click on "Cancel"."""
        self._validate_client(request.query)
        result = {"error": "access_denied"}
        if login := dict(parse_qsl(request.body.decode())).get("login"):
            result = {"code": secrets.token_hex(10)}
            self._grant_by_code[result["code"]] = login, request.query
        query = urlencode(result | {"state": request.query.get("state", "")})
        return Response(302, b"", {"Location": f"{request.query['redirect_uri']}?{query}"})

    def _validate_client(self, query: Mapping[str, str]) -> None:
        if query.get("client_id") != self._app.client_id:
            raise ApiError(404, "Not Found")
        if query.get("redirect_uri") not in self._app.callback_urls:
            raise ApiError(400, "The redirect_uri is not associated with this application.")

    def _exchange_code(self, request: Request) -> Response:
        """As on GitHub, an error has status 200, and the body is form-encoded unless the request accepts JSON."""
        result = self._redeem_code(dict(parse_qsl(request.body.decode())))
        if "application/json" in request.headers.get("accept", ""):
            return build_json_response(result)
        return Response(200, urlencode(result).encode(), {"Content-Type": "application/x-www-form-urlencoded"})

    def _redeem_code(self, form: Mapping[str, str]) -> dict[str, object]:
        if (form.get("client_id"), form.get("client_secret")) != (self._app.client_id, self._app.client_secret):
            return {"error": "incorrect_client_credentials"}
        login, query = self._grant_by_code.pop(form.get("code", ""), ("", {}))
        challenge = urlsafe_b64encode(sha256(form.get("code_verifier", "").encode()).digest()).decode().rstrip("=")
        if not login or query.get("code_challenge", challenge) != challenge:
            return {"error": "bad_verification_code"}
        if form.get("redirect_uri", query["redirect_uri"]) != query["redirect_uri"]:
            return {"error": "redirect_uri_mismatch"}
        token = self.create_user_token(login)
        return {"access_token": token, "expires_in": USER_TOKEN_LIFETIME_SECONDS, "scope": "", "token_type": "bearer"}
