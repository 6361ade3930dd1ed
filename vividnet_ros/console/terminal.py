"""The terminal console: one question at a time, with no need of a display."""

import select
import sys
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from rich.color import Color
from rich.console import Console
from rich.style import Style
from rich.text import Text

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.learning.answers.answer_parser import Answer
from vividnet_ros.learning.questions.question import BLANK, Question
from vividnet_ros.ros.client.operator_client import OperatorClient
from vividnet_ros.ros.client.planner_client import wait_until

_POLL_S = 0.2
_PATIENCE_S = 3.0
_WIDEST_SKETCH = 72
_QUIT = ("quit", "exit", "q")
_HELP = (
    'Answer like "this is a ship", or give a suggestion\'s number. Enter skips a question, "undo" takes back the last '
    'lesson, and "quit" or Ctrl-C leaves.'
)


class TerminalConsole:
    """`pictures` is a folder for the questions' marked pictures."""

    def __init__(self, link: OperatorClient, pictures: Path) -> None:
        self._link, self._pictures = link, pictures
        self._skipped: set[int] = set()
        # What a script has given before its question came.
        self._ahead: str | None = None
        # Unbuffered, so that `select` knows of every line that is waiting.
        self._input = open(sys.stdin.fileno(), "rb", buffering=0, closefd=False)  # noqa: SIM115

    def run(self) -> None:
        print(_HELP)
        try:
            while True:
                self._ask(self._next_question())
        except (EOFError, KeyboardInterrupt):
            print()

    def _typed(self) -> str | None:
        """A line, if one comes within a moment."""
        if self._ahead is not None:
            text, self._ahead = self._ahead, None
            return text
        if not select.select([self._input], [], [], _POLL_S)[0]:
            return None
        line = self._input.readline()
        if not line or (text := line.decode(errors="replace").strip()).lower() in _QUIT:
            raise EOFError
        return text

    def _next_question(self) -> Question:
        began, said = time.monotonic(), ""
        while True:
            while self._link.decisions:
                print(self._link.decisions.pop(0).message, flush=True)
            if question := self._open_question():
                return question
            lost = "meta_learning" in self._link.missing_nodes() and time.monotonic() > began + _PATIENCE_S
            news = "The meta_learning node is not running. Waiting for it..." if lost else "Waiting for a question..."
            if news != said:
                print(said := news, flush=True)
            if self._ahead is not None:
                time.sleep(_POLL_S)
            elif (text := self._typed()) and text.lower() == "undo":
                self._carry_out(self._link.knowledge.undo)
            elif not sys.stdin.isatty():
                self._ahead = text
            elif text:
                print('No question is open. "undo" and "quit" still work.', flush=True)

    def _open_question(self) -> Question | None:
        return next((own for own in self._link.questions if own.id not in self._skipped), None)

    def _ask(self, question: Question) -> None:
        offers = {str(number): own.text for number, own in enumerate(question.suggestions, 1)}
        print(f"\n{question.text}")
        self._show_picture(question)
        print(*(f"  {number}. {text}" for number, text in offers.items()), sep="\n")
        while (text := self._prompt(question)).lower() not in ("", "skip"):
            if text in offers and BLANK in (text := offers[text]):
                text = (opening := text.removesuffix(BLANK)) + self._prompt(question, opening)
            if text.lower() == "undo":
                done = self._carry_out(self._link.knowledge.undo) is Status.OK
            else:
                status = self._carry_out(lambda: self._link.answer(Answer(text, question.id)).message)  # noqa: B023
                done = status in (Status.OK, Status.UNKNOWN_OBJECT, Status.STALE)
            if done:
                return
        if self._is_open(question):
            self._skipped.add(question.id)

    def _prompt(self, question: Question, opening: str = "") -> str:
        """Stays with a question that closes, since a half-typed answer must not go to the next one."""
        print(f"> {opening}", end="", flush=True)
        told = False
        while (text := self._typed()) is None:
            if not (told or self._is_open(question)):
                print("\nThis has been settled elsewhere. Enter goes on.\n> ", end="", flush=True)
                told = True
        return text

    def _is_open(self, question: Question) -> bool:
        return any(own.id == question.id for own in self._link.questions)

    def _carry_out(self, act: Callable[[], str]) -> Status:
        before, status = self._link.questions, Status.OK
        try:
            print(act(), flush=True)
        except VividNetError as error:
            print(error, flush=True)
            status = error.status
        # The questions come on a topic of their own, and may be a moment behind the reply.
        wait_until(lambda: self._link.questions != before, _POLL_S)
        return status

    def _show_picture(self, question: Question) -> None:
        path, began = self._pictures / f"question-{question.id}.jpg", time.monotonic()
        while True:
            try:
                path.write_bytes(picture := self._link.picture(question.id))
                break
            except VividNetError as error:
                # A new question's frame is still on its way.
                if error.status is not Status.STALE or time.monotonic() > began + 1:
                    print(f"  picture: none ({error})")
                    return
                time.sleep(_POLL_S)
        if (screen := Console()).color_system and not screen.no_color:
            screen.print(sketch(picture, min(screen.width - 2, _WIDEST_SKETCH)))
        print(f"  picture: {path}")


def sketch(jpeg: bytes, columns: int) -> Text:
    """The picture in coloured half blocks, since a file on the robot cannot be opened over SSH."""
    picture = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
    scale = columns / max(picture.shape[:2])
    size = max(round(picture.shape[1] * scale), 1), 2 * max(round(picture.shape[0] * scale / 2), 1)
    rows, text = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)[..., ::-1].tolist(), Text()
    for upper, lower in zip(rows[::2], rows[1::2], strict=True):
        text.append("  ")
        for over, under in zip(upper, lower, strict=True):
            text.append("▀", Style(color=Color.from_rgb(*over), bgcolor=Color.from_rgb(*under)))
        text.append("\n")
    return text
