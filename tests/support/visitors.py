"""HTTP clients that keep cookies, like a visitor's browser."""

from contextlib import contextmanager

import httpx


def create_visitor():
    return httpx.Client(trust_env=False, follow_redirects=True, timeout=30)


@contextmanager
def sign_in(stack, login):
    """Yield a client that has signed in as `login` through the fake GitHub's OAuth flow."""
    with create_visitor() as visitor:
        authorization_page = visitor.get(f"{stack.app.url}/login")
        assert f"<span>{login}</span>" in visitor.post(authorization_page.url, data={"login": login}).text
        yield visitor
