"""The terminal console, which asks the robot's questions one at a time and needs no display."""

import select
import sys
import time
from collections.abc import Callable, Mapping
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

# The seconds between checks for input and for news from the nodes. It feels prompt, and costs almost no CPU.
_POLL_S = 0.2
# The seconds to wait before saying that the meta_learning node is missing, since ROS discovery takes a moment.
_DISCOVERY_S = 3.0
# The seconds to wait for the list of questions to follow a lesson or an undo. Some of those leave the list as it is,
# and then cost the operator this long.
_LIST_LAG_S = 2.0
# The maximum length of a sketch's longer side, in columns. It fits an 80-column terminal, and a larger sketch would
# scroll the question out of view.
_MAX_SKETCH_COLUMNS = 72
# The words that leave the console.
_QUIT = ("quit", "exit", "q")
# The lines that skip a question.
_SKIP = ("", "skip")
# Printed once, at the start.
_HELP = (
    'Answer like "this is a ship", or give a suggestion\'s number. Enter skips a question, "undo" takes back the last '
    'lesson, and "quit" or Ctrl-C leaves.'
)


class TerminalConsole:
    """Prints each question, and sends the answer from standard input. It saves questions' pictures in `pictures`."""

    def __init__(self, client: OperatorClient, pictures: Path) -> None:
        self._client, self._pictures = client, pictures
        self._skipped: set[int] = set()
        # The ids of the questions that the last undo brought back, which are asked before any other.
        self._reopened: set[int] = set()
        # An answer that was piped in before its question arrived.
        self._piped_line: str | None = None
        # Unbuffered, so that `select` knows of every line that is waiting.
        self._input = open(sys.stdin.fileno(), "rb", buffering=0, closefd=False)  # noqa: SIM115

    def run(self) -> None:
        """Asks questions until the operator quits or the input ends."""
        print(_HELP)
        try:
            while True:
                self._ask(self._next_question())
        except (EOFError, KeyboardInterrupt):
            print()

    def _read_line(self) -> str | None:
        """Returns the next line, or None if none comes within `_POLL_S`. Raises `EOFError` on quit or end of input."""
        if self._piped_line is not None:
            text, self._piped_line = self._piped_line, None
            return text
        if not select.select([self._input], [], [], _POLL_S)[0]:
            return None
        line = self._input.readline()
        if not line or (text := line.decode(errors="replace").strip()).lower() in _QUIT:
            raise EOFError
        return text

    def _next_question(self) -> Question:
        """Waits for a question, and meanwhile prints the robot's own decisions and accepts "undo"."""
        began, last_notice = time.monotonic(), ""
        while True:
            while self._client.decisions:
                print(self._client.decisions.pop(0).message, flush=True)
            question = self._open_question()
            # A line that was typed before a question is shown was meant for another, unless it follows an undo.
            if question and (question.id in self._reopened or not self._was_typed_ahead()):
                return question
            node_missing = "meta_learning" in self._client.missing_nodes() and time.monotonic() > began + _DISCOVERY_S
            notice = (
                "The meta_learning node is not running. Waiting for it..."
                if node_missing
                else "Waiting for a question..."
            )
            if not question and notice != last_notice:
                print(last_notice := notice, flush=True)
            if self._piped_line is not None:
                time.sleep(_POLL_S)
            elif (text := self._read_line()) and text.lower() == "undo":
                self._undo()
            elif not sys.stdin.isatty():
                self._piped_line = text
            elif text:
                print(f'No question was shown, so "{text}" is not sent. "undo" and "quit" still work.', flush=True)

    def _was_typed_ahead(self) -> bool:
        return sys.stdin.isatty() and bool(select.select([self._input], [], [], 0)[0])

    def _open_question(self) -> Question | None:
        waiting = (question for question in self._client.open_questions if question.id not in self._skipped)
        return min(waiting, key=lambda question: question.id not in self._reopened, default=None)

    def _undo(self) -> Status:
        """Takes back the last lesson, and notes the questions that came back."""
        before = {question.id for question in self._client.open_questions}
        status = self._carry_out(self._client.knowledge.undo)
        self._reopened = {question.id for question in self._client.open_questions} - before
        self._skipped -= self._reopened
        return status

    def _ask(self, question: Question) -> None:
        """Shows a question, and prompts until it is answered, skipped or gone, or a lesson is undone."""
        suggestions = {str(number): suggestion.text for number, suggestion in enumerate(question.suggestions, 1)}
        print(f"\n{question.text}")
        self._show_picture(question)
        print(*(f"  {number}. {text}" for number, text in suggestions.items()), sep="\n")
        while (text := self._reply(question, suggestions)).lower() not in _SKIP:
            self._reopened = set()
            if text.lower() == "undo":
                done = self._undo() is Status.OK
            else:
                status = self._carry_out(lambda: self._client.tell(Answer(text, question.id)).message)
                done = status in (Status.OK, Status.UNKNOWN_OBJECT, Status.STALE)
            if done:
                return
        if self._is_open(question):
            self._skipped.add(question.id)

    def _reply(self, question: Question, suggestions: Mapping[str, str]) -> str:
        """Prompts for an answer or a command. A number stands for its suggestion, whose blank is prompted for."""
        text = self._prompt(question)
        if text in suggestions and BLANK in (text := suggestions[text]):
            word = self._prompt(question, prefix := text.removesuffix(BLANK))
            return word if word.lower() in (*_SKIP, "undo") else prefix + word
        return text

    def _prompt(self, question: Question, prefix: str = "") -> str:
        """Prompts for a line, showing `prefix` as its start.

        It keeps waiting even if the question closes, since a half-typed answer must not go to the next question.
        """
        print(f"> {prefix}", end="", flush=True)
        told = False
        while (text := self._read_line()) is None:
            if not (told or self._is_open(question)):
                print("\nThis has been settled elsewhere. Enter goes on.\n> ", end="", flush=True)
                told = True
        return text

    def _is_open(self, question: Question) -> bool:
        return any(other.id == question.id for other in self._client.open_questions)

    def _carry_out(self, act: Callable[[], str]) -> Status:
        """Runs an answer or an undo, prints its reply or error, and returns its status."""
        before, status = self._client.open_questions, Status.OK
        try:
            print(act(), flush=True)
        except VividNetError as error:
            print(error, flush=True)
            status = error.status
        # The list of questions arrives on a separate topic, and may lag a moment behind the reply.
        wait_until(lambda: self._client.open_questions != before, _LIST_LAG_S if status is Status.OK else _POLL_S)
        return status

    def _show_picture(self, question: Question) -> None:
        """Saves the question's picture and prints its path, with a sketch if the terminal has colour."""
        path, began = self._pictures / f"question-{question.id}.jpg", time.monotonic()
        while True:
            try:
                path.write_bytes(picture := self._client.picture(question.id))
                break
            except VividNetError as error:
                # A new question's frame may not have arrived yet, so retry for up to a second.
                if error.status is not Status.STALE or time.monotonic() > began + 1:
                    print(f"  picture: none ({error})")
                    return
                time.sleep(_POLL_S)
        if (screen := Console()).color_system and not screen.no_color:
            screen.print(sketch(picture, min(screen.width - 2, _MAX_SKETCH_COLUMNS)))
        print(f"  picture: {path}")


def sketch(jpeg: bytes, columns: int) -> Text:
    """Draws a JPEG in coloured half-block characters, since a file on the robot cannot be viewed over SSH.

    The picture's longer side is scaled to `columns` pixels. Each character shows two pixels, one above the other.
    """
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
