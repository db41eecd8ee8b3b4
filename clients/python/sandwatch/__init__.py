"""Declare tool calls to sandwatch, and screen their output.

    with sandwatch.call(sandbox, input=code) as call:
        output = kernel.run(code)
    text = call.screen(output)

With `async with`, it is `await call.ascreen(output)`.
"""
import asyncio
import functools
import http
import json
import os
import secrets
from pathlib import Path
from typing import Any, AnyStr, Mapping, Optional, Union

from .errors import Denied, Error, Withheld
from .transport import Transport

__all__ = ["Call", "Client", "Denied", "Error", "Withheld", "call"]


def _as_bytes(text: Union[str, bytes]) -> bytes:
    return text.encode(errors="replace") if isinstance(text, str) else text


class Client:
    """What is not given comes from SANDWATCH_SERVER, SANDWATCH_TOKEN_FILE and SANDWATCH_TLS_CA. Threads can share one."""

    def __init__(self, server: Optional[str] = None, *, token_file: Optional[str] = None, ca_file: Optional[str] = None,
                 timeout: float = 15) -> None:
        try:
            token = Path(token_file or os.environ["SANDWATCH_TOKEN_FILE"]).read_text("utf-8-sig").strip()
            self._transport = Transport(server or os.environ["SANDWATCH_SERVER"], token, ca_file or os.environ.get("SANDWATCH_TLS_CA"), timeout)
        except KeyError as variable:
            raise Error(f"The monitor's client is not set up: {variable} is not set.") from None
        except (OSError, ValueError) as error:
            raise Error(f"The monitor's client is not set up: {error}") from error

    def call(self, sandbox: str, *, input: Union[str, bytes] = "", id: Optional[str] = None,
             labels: Optional[Mapping[str, str]] = None, timeout: Optional[float] = None) -> "Call":
        """The call begins as its `with` block is entered. If that has not been left in `timeout` seconds, its output is withheld."""
        return Call(self, _as_bytes(input), {"sandbox": sandbox, "call": id, "timeout": timeout and f"{max(round(timeout * 1000), 1)}ms",
                                             "label": [f"{key}={value}" for key, value in (labels or {}).items()]})

    def add_secret(self, sandbox: str, name: str, value: Union[str, bytes]) -> None:
        self._post("secrets", {"sandbox": sandbox, "name": name}, _as_bytes(value))

    async def aadd_secret(self, sandbox: str, name: str, value: Union[str, bytes]) -> None:
        await asyncio.to_thread(self.add_secret, sandbox, name, value)

    def close(self) -> None:
        self._transport.close()

    def _post(self, route: str, parameters: Mapping[str, object], body: bytes, refusal: type[Error] = Error) -> tuple[Optional[str], bytes]:
        """Returns the output's status, if there is one, and the body."""
        response, data = self._transport.post(route, parameters, body)
        if response.status == http.HTTPStatus.OK:
            return response.getheader("Sandwatch-Output-Status"), data
        answer = _parse(data)
        raise refusal(answer["reason"], answer) if "reason" in answer else Error(f"The monitor refused: {answer.get('error')}", answer)


def _parse(data: bytes) -> dict[str, Any]:
    try:
        return dict(json.loads(data))
    except (ValueError, TypeError) as error:
        raise Error("The answer is not the monitor's, so nothing may go back.") from error


class Call:
    def __init__(self, client: Client, input: bytes, parameters: Mapping[str, object]) -> None:
        self._client, self._input, self._parameters = client, input, parameters
        self.id = ""
        self.verdict: Optional[dict[str, Any]] = None  # once it has ended
        self.output_status: Optional[str] = None  # "released" or "redacted", once output has been screened

    def __enter__(self) -> "Call":
        """Raises Denied if a rule refuses the input."""
        _, data = self._client._post("call/begin", {**self._parameters, "key": secrets.randbits(62) + 1}, self._input, Denied)
        self.id = str(_parse(data).get("call", ""))
        if not self.id:
            raise Error("The answer is not the monitor's, so the call may not run.")
        return self

    def __exit__(self, *exception: object) -> None:
        self.verdict = _parse(self._client._post("call/end", {"call": self.id}, b"")[1])

    def screen(self, output: AnyStr) -> AnyStr:
        """Returns it with each secret hidden, or raises Withheld. Within the block, the call is judged on what it has done so far."""
        self.output_status, data = self._client._post("screen", {"call": self.id}, _as_bytes(output), Withheld)
        if self.output_status is None:
            raise Error("The answer is not the monitor's, so nothing may go back.")
        return data.decode(errors="replace") if isinstance(output, str) else data

    async def __aenter__(self) -> "Call":
        return await asyncio.to_thread(self.__enter__)

    async def __aexit__(self, *exception: object) -> None:
        await asyncio.to_thread(self.__exit__)

    async def ascreen(self, output: AnyStr) -> AnyStr:
        return await asyncio.to_thread(lambda: self.screen(output))


@functools.cache
def _default_client() -> Client:
    return Client()


def call(sandbox: str, *, input: Union[str, bytes] = "", id: Optional[str] = None, labels: Optional[Mapping[str, str]] = None,
         timeout: Optional[float] = None) -> Call:
    """As Client.call, with the client that the environment describes."""
    return _default_client().call(sandbox, input=input, id=id, labels=labels, timeout=timeout)
