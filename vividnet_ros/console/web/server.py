"""The web console's HTTP server, which serves the page's files and its calls.

The server pushes nothing. The page polls, even for frames, and asks again only when it has handled the last reply. So
nothing queues for a slow browser, and no work is done for a page that is closed or hidden.
"""

import asyncio
import inspect
import json
import socket
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, get_origin

from aiohttp import web

from vividnet_ros.console.web.access_control import AccessControl
from vividnet_ros.console.web.api import ConsoleApi
from vividnet_ros.errors import VividNetError
from vividnet_ros.ros.client.operator_client import OperatorClient

# The maximum bytes in a request. The page sends whole observations, so it leaves room for a crowded scene.
MAX_REQUEST_BYTES = 8 << 20
# The folder of the page's static files.
_PAGE = Path(__file__).with_name("page")
# The number of worker threads. A call blocks its thread while a node works, and each open page has a few calls under
# way, so this serves several pages without queueing.
_THREADS = 32
# These stop the page from loading other sites' content or being framed, and the browser from using outdated files.
_RESPONSE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


class WebConsole:
    """Serves the console at `url` from a background thread, until the `with` block ends. Port 0 picks a free port."""

    def __init__(self, client: OperatorClient, host: str, port: int) -> None:
        self._access, self._calls = AccessControl(host), dict(inspect.getmembers(ConsoleApi(client), inspect.ismethod))
        self._files = {path.name: path for path in _PAGE.iterdir()}
        self._pool, self._closing, listening = ThreadPoolExecutor(_THREADS), Future[None](), Future[int]()
        self._thread = threading.Thread(target=asyncio.run, args=(self._serve(host, port, listening),), daemon=True)
        self._thread.start()
        try:
            port = listening.result()
        except (OSError, UnicodeError) as error:
            raise VividNetError(f"the web console cannot listen on {host}, port {port}: {error}") from error
        name = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        # A browser sends nothing after the #, so the token stays out of any proxy's log.
        self.url = f"http://{name}:{port}/" + f"#token={self._access.token}" * bool(self._access.token)

    def __enter__(self) -> "WebConsole":
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set_result(None)
        self._thread.join()
        self._pool.shutdown(wait=False, cancel_futures=True)

    async def _serve(self, host: str, port: int, listening: Future[int]) -> None:
        """Runs the server until it is closed. `listening` gets the port, or the error if the server cannot listen."""
        application = web.Application(middlewares=[self._check_and_add_headers], client_max_size=MAX_REQUEST_BYTES)
        application.router.add_get("/{name:[^/]*}", self._file)
        application.router.add_post("/calls/{name:[a-z][a-z_]*}", self._call)
        runner = web.AppRunner(application, access_log=None)
        await runner.setup()
        try:
            await web.TCPSite(runner, host, port).start()
        except Exception as error:
            listening.set_exception(error)
        else:
            listening.set_result(runner.addresses[0][1])
            await asyncio.wrap_future(self._closing)
        # Cancel the calls under way, so that stopping does not wait for a slow query whose reply nobody will read.
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            task.cancel()
        await runner.cleanup()

    @web.middleware
    async def _check_and_add_headers(
        self, request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        self._access.check_site(request)
        response = await handler(request)
        response.headers.update(_RESPONSE_HEADERS)
        return response

    async def _file(self, request: web.Request) -> web.StreamResponse:
        if not (path := self._files.get(request.match_info["name"] or "index.html")):
            raise web.HTTPNotFound
        return web.FileResponse(path)

    async def _call(self, request: web.Request) -> web.StreamResponse:
        """Runs the `ConsoleApi` method that the URL names in a worker thread, with the JSON body as its arguments."""
        self._access.check_token(request)
        if not (call := self._calls.get(request.match_info["name"])):
            raise web.HTTPNotFound
        try:
            arguments = _checked_arguments(call, json.loads(await request.read()))
        except (TypeError, ValueError, RecursionError) as error:
            raise web.HTTPBadRequest(text=f"the call is malformed: {error}") from error
        return web.json_response(text=await asyncio.wrap_future(self._pool.submit(_reply, call, arguments)))


def _checked_arguments(call: Callable[..., Any], arguments: Any) -> dict[str, Any]:
    """Returns the arguments, or raises `TypeError` if their names or outer types do not fit the method's signature."""
    signature = inspect.signature(call)
    for name, value in signature.bind(**arguments).arguments.items():
        wanted = signature.parameters[name].annotation
        if not isinstance(value, (int, float) if wanted is float else get_origin(wanted) or wanted):
            raise TypeError(f"{name} is of the wrong type")
    return dict(arguments)


def _reply(call: Callable[..., Any], arguments: dict[str, Any]) -> str:
    """Runs a call, and returns JSON with its "value", or with the "refusal" and "status" of a `VividNetError`."""
    try:
        return json.dumps({"value": call(**arguments)}, separators=(",", ":"), allow_nan=False)
    except VividNetError as error:
        return json.dumps({"refusal": str(error), "status": error.status.name})
