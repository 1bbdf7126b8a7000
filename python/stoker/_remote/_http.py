"""HTTP requests that send a URL as it is, and take no credential to another origin."""

import contextlib
import re
import string
from collections.abc import AsyncIterator, Mapping
from typing import Any
from urllib.parse import quote, urljoin, urlsplit

from stoker._remote._failures import StatusError

MOST_REDIRECTS = 10
_REDIRECTS = (301, 302, 303, 307, 308)
# aiohttp's options that say how to reach a server, and tell it nothing.
_TRANSPORT = ("timeout", "proxy", "proxy_auth", "proxy_headers", "ssl", "ssl_context", "verify_ssl")
_PARTS = re.compile(r"(\w+://)(?:([^/?#]*)@)?([^/?#]*)([^?#]*)([^#]*)")


def origin_of(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


def _as_sent(url: str, login_from: str) -> Any:
    """Escapes only what a request cannot hold, since a signature covers the rest as written."""
    from yarl import URL

    parts, login_parts = _PARTS.match(url), _PARTS.match(login_from)
    if not (parts and login_parts and parts[1].lower() in ("http://", "https://")):
        raise ValueError("the server redirects to something that is not a web URL")
    scheme, login, host, path, query = parts.groups()
    login = login_parts[2] or login
    server = URL(f"{scheme}{login}@{host}" if login else scheme + host)
    target = re.sub("%(?![0-9a-fA-F]{2})", "%25", path) + query
    return URL(
        str(server) + quote(target, string.punctuation, errors="surrogateescape"), encoded=True
    )


def _anonymous(session: Any) -> Any:
    """Shares only the session's way to connect. One from a user's `get_client` may not show it."""
    from aiohttp import ClientSession

    names = ("connector", "timeout", "trust_env")
    shared = {name: getattr(session, name) for name in names if hasattr(session, name)}
    return ClientSession(**shared, connector_owner="connector" not in shared)


@contextlib.asynccontextmanager
async def request(
    session: Any, method: str, url: str, headers: Mapping[str, str], options: Mapping[str, Any]
) -> AsyncIterator[Any]:
    """Gives a successful reply, after any redirects.

    The `session`, the `options` and the URL's login are the user's, and serve the URL's origin
    alone. The `headers` are Stoker's, and go anywhere.
    """
    from multidict import CIMultiDict

    all_headers = CIMultiDict(options.get("headers") or {})
    all_headers.update(headers)
    by_hand = {"allow_redirects": False, "raise_for_status": False}
    at_home = {**options, **by_hand, "headers": all_headers}
    abroad = {name: options[name] for name in _TRANSPORT if name in options}
    abroad |= {**by_hand, "headers": headers}
    home = url
    cookies: list[tuple[Any, Any]] = []
    async with contextlib.AsyncExitStack() as sessions:
        for _ in range(1 + options.get("max_redirects", MOST_REDIRECTS)):
            is_home = origin_of(url) == origin_of(home)
            if is_home:
                asking = session.request(method, _as_sent(url, home), **at_home)
            else:
                anonymous = await sessions.enter_async_context(_anonymous(session))
                # A server may admit to its content network by a cookie for their common domain.
                for jar, setter in cookies:
                    anonymous.cookie_jar.update_cookies(jar, setter)
                asking = anonymous.request(method, _as_sent(url, url), **abroad)
            async with asking as reply:
                if reply.status < 300:
                    yield reply
                    return
                location = reply.headers.get("Location") if reply.status in _REDIRECTS else None
                if not (location and options.get("allow_redirects", True)):
                    body = await reply.read() if reply.content_type == "application/json" else b""
                    where = "" if is_home else ", after a redirect to another origin"
                    text = f"{reply.reason}{where} {body[:500].decode(errors='replace')}"
                    raise StatusError(reply.status, text.strip(), reply.headers)
                cookies.append((reply.cookies, reply.url))
                url = urljoin(url, location)
                at_home.pop("params", None)
    raise ValueError("the server redirects too many times")
