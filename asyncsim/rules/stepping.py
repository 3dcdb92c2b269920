"""Steps a referee's coroutine from one request to the next."""

import inspect
import types
from collections.abc import Awaitable, Callable, Generator
from typing import Any

from asyncsim.errors import InputError
from asyncsim.model import Board, Protocol
from asyncsim.model.board import Request


@types.coroutine
def _passed_on(awaited: object) -> Generator[object, Any, Any]:
    return (yield awaited)


async def step_referee(
    protocol: Protocol, board: Board, answer: Callable[[Request], Awaitable[Any]]
) -> Any:
    """Run `protocol.referee(board)` to its result, with `answer` serving each request.

    An error in `answer` ends the referee without being raised inside it: a referee that could
    catch a player's failure would learn something about its sample. Whatever else the referee
    awaits goes on to the event loop.
    """
    if not inspect.iscoroutinefunction(protocol.referee):
        raise InputError(f"{type(protocol).__name__}.referee must be an `async def`")
    referee = protocol.referee(board)
    resume: Callable[[Any], Any] = referee.send
    value: Any = None
    try:
        while True:
            board.listening = True
            try:
                awaited = resume(value)
            except StopIteration as done:
                return done.value
            finally:
                board.listening = False
            resume = referee.send
            if type(awaited) is Request:
                value = await answer(awaited)
                continue
            try:
                value = await _passed_on(awaited)
            except BaseException as error:
                resume, value = referee.throw, error
    finally:
        referee.close()
