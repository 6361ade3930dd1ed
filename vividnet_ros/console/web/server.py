"""Serves the page and its calls.

The page asks for everything, each frame too, and asks again only when it has dealt with the reply. So nothing queues
for a slow browser, and nothing is done for one that is closed or hidden.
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

MAX_REQUEST = 8 << 20
_PAGE = Path(__file__).with_name("page")
# A call blocks its thread while a node works, and each open page has a few under way.
_THREADS = 32
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


class WebConsole:
    """Serves at `url`, from a thread of its own, until the `with` block ends. Port 0 takes any that is free."""

    def __init__(self, link: OperatorClient, host: str, port: int) -> None:
        self._guard, self._calls = AccessControl(host), dict(inspect.getmembers(ConsoleApi(link), inspect.ismethod))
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
        self.url = f"http://{name}:{port}/" + f"#token={self._guard.token}" * bool(self._guard.token)

    def __enter__(self) -> "WebConsole":
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set_result(None)
        self._thread.join()
        self._pool.shutdown(wait=False, cancel_futures=True)

    async def _serve(self, host: str, port: int, listening: Future[int]) -> None:
        application = web.Application(middlewares=[self._guarded], client_max_size=MAX_REQUEST)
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
        # Stopping does not wait for a slow query, whose reply nobody will read.
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            task.cancel()
        await runner.cleanup()

    @web.middleware
    async def _guarded(
        self, request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        self._guard.check_site(request)
        response = await handler(request)
        response.headers.update(_HEADERS)
        return response

    async def _file(self, request: web.Request) -> web.StreamResponse:
        if not (path := self._files.get(request.match_info["name"] or "index.html")):
            raise web.HTTPNotFound
        return web.FileResponse(path)

    async def _call(self, request: web.Request) -> web.StreamResponse:
        self._guard.check_token(request)
        if not (call := self._calls.get(request.match_info["name"])):
            raise web.HTTPNotFound
        try:
            arguments = _checked(call, json.loads(await request.read()))
        except (TypeError, ValueError, RecursionError) as error:
            raise web.HTTPBadRequest(text=f"the call is malformed: {error}") from error
        return web.json_response(text=await asyncio.wrap_future(self._pool.submit(_reply, call, arguments)))


def _checked(call: Callable[..., Any], arguments: Any) -> dict[str, Any]:
    signature = inspect.signature(call)
    for name, value in signature.bind(**arguments).arguments.items():
        wanted = signature.parameters[name].annotation
        if not isinstance(value, (int, float) if wanted is float else get_origin(wanted) or wanted):
            raise TypeError(f"{name} is of the wrong type")
    return dict(arguments)


def _reply(call: Callable[..., Any], arguments: dict[str, Any]) -> str:
    try:
        return json.dumps({"value": call(**arguments)}, separators=(",", ":"), allow_nan=False)
    except VividNetError as error:
        return json.dumps({"refusal": str(error), "status": error.status.name})
