"""Access checks for the web console: a request's Host and Origin headers, and its bearer token."""

import hmac
import ipaddress
import os
import re
import secrets
import socket

from aiohttp import web

from vividnet_ros.errors import VividNetError

# The environment variable that sets a fixed token.
TOKEN_VARIABLE = "VIVIDNET_TOKEN"
# A valid token: only characters that need no escaping in a URL, and enough of them to be hard to guess.
_TOKEN = re.compile(r"[A-Za-z0-9._~-]{12,}")
# A Host header: a name, an IPv4 address or a bracketed IPv6 address, and an optional port.
_HOST = re.compile(r"(?P<name>[^:\[\]]+|\[[^\]]+\])(:\d+)?")


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    return address.is_loopback if (address := _address(name)) else name == "localhost"


class AccessControl:
    """Checks the requests to a server that listens on `host`.

    The token comes from `$VIVIDNET_TOKEN`. If that is unset, a loopback server needs no token, and any other server
    generates a random one.
    """

    def __init__(self, host: str) -> None:
        self._local = _is_loopback(host.lower())
        self.token = os.environ.get(TOKEN_VARIABLE) or ("" if self._local else secrets.token_urlsafe(16))
        if self.token and not _TOKEN.fullmatch(self.token):
            raise VividNetError(f"{TOKEN_VARIABLE} must be at least 12 of the letters A to Z, digits and . _ ~ -")
        hostname = socket.gethostname().lower()
        self._names = {host.lower(), hostname, f"{hostname}.local"}

    def check_site(self, request: web.Request) -> None:
        """Refuses a request for an unknown host name, and a POST that does not come from the console's own page.

        The first check stops DNS rebinding, and the second stops cross-site request forgery.
        """
        host = request.headers.get("Host", "").lower()
        name = found["name"].strip("[]") if (found := _HOST.fullmatch(host)) else ""
        if not (_is_loopback(name) or (not self._local and (_address(name) or name in self._names))):
            advice = "localhost" if self._local else "the IP address, or give that name as the console's host"
            raise web.HTTPForbidden(text=f"this console does not answer to the name {name!r}. Use {advice}")
        if request.method == "POST" and request.headers.get("Origin") not in (f"http://{host}", f"https://{host}"):
            raise web.HTTPForbidden(text="the request's Origin is not this console's own page")

    def check_token(self, request: web.Request) -> None:
        """Refuses a request that lacks the right bearer token, if this console has a token."""
        given = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if self.token and not (given.isascii() and hmac.compare_digest(given, self.token)):
            raise web.HTTPUnauthorized(text="this console needs its token", headers={"WWW-Authenticate": "Bearer"})
