import pytest

from metal.support import secrets
from metal.support.secrets import hide_known, public_url, redact, remember


@pytest.fixture(autouse=True)
def nothing_remembered(monkeypatch):
    monkeypatch.setattr(secrets, "_remembered", set())


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("http://host:8000/v1", "http://host:8000/v1"),
        ("https://me:p@ss/word@host/v1#part", "https://host/v1"),
        ("me:pw@host", "host"),
        (
            "https://host/v1?api-version=1&anything=abc&bare",
            "https://host/v1?api-version=1&anything=[hidden]&[hidden]",
        ),
        ("http://[::1/v1?key=abc", "http://[::1/v1?key=[hidden]"),
    ],
)
def test_public_url(url, shown):
    assert public_url(url) == shown
    assert public_url(shown) == shown


def test_what_a_url_held_stays_hidden_elsewhere():
    public_url("https://me:open%20sesame@host?key=query-secret")
    assert redact("open sesame, open%20sesame, query-secret") == "[hidden], [hidden], [hidden]"


def test_messages_lose_environment_keys_and_whatever_looks_like_one(monkeypatch):
    monkeypatch.setenv("ACME_API_KEY", "from-the-environment")
    text = (
        "from-the-environment sk-proj-abcdefgh12345678 Bearer abcdefgh12345678 http://a:b@host/?token=t&n=1"
    )
    assert redact(text) == "[hidden] [hidden] Bearer [hidden] http://host/?token=[hidden]&n=1"


def test_replies_lose_only_the_keys_in_use():
    remember("the-real-key")
    text = "See http://me@host/?key=1 and sk-abcdefgh12345678"
    assert hide_known(f"{text} the-real-key") == f"{text} [hidden]"


@pytest.mark.parametrize("placeholder", ["x", "EMPTY", "ollama", "anything"])
def test_a_placeholder_key_does_not_damage_replies(placeholder):
    remember(placeholder)
    assert hide_known(f"{placeholder} goes") == f"{placeholder} goes"
