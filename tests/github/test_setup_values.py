import pytest

from bot.domain.errors import RefereeError
from bot.github.setup_values import is_private_url, normalize_organization, normalize_public_url


@pytest.mark.parametrize(
    "text",
    [
        "acme",
        " @acme\xa0",
        "acme/skills",
        "https://github.com/acme/",
        "github.com/orgs/acme/people",
        "https://github.com/acme?tab=x",
    ],
)
def test_an_organization_is_reduced_to_its_login(text):
    assert normalize_organization(text) == "acme"


@pytest.mark.parametrize("text", ["Acme Inc", "@", "https://github.com/", "acme.com", "../acme"])
def test_an_invalid_organization_is_rejected(text):
    with pytest.raises(RefereeError, match="login"):
        normalize_organization(text)


@pytest.mark.parametrize(
    ("text", "expected_url"),
    [
        (" Referee.example.com/ ", "https://referee.example.com"),
        ("https://referee.example.com/webhook/", "https://referee.example.com"),
        ("https://referee.example.com/setup?token=x#top", "https://referee.example.com"),
        ("http://example.com:8000/referee/webhook", "http://example.com:8000/referee"),
    ],
)
def test_a_public_url_is_reduced_to_the_base_url(text, expected_url):
    assert normalize_public_url(text) == expected_url


@pytest.mark.parametrize(
    "text",
    ["", "ftp://example.com", "https://user:pass@example.com", "my server", "example.com:x", "example.com:99999"],
)
def test_an_invalid_public_url_is_rejected(text):
    with pytest.raises(RefereeError, match="Enter a URL"):
        normalize_public_url(text)


@pytest.mark.parametrize(
    "host", ["localhost:8000", "127.1", "10.0.0.5", "192.168.1.2", "[::1]", "referee", "box.local", "0.0.0.0"]
)
def test_a_private_address_is_recognized(host):
    assert is_private_url(f"http://{host}")
    assert not is_private_url("https://referee.example.com")
