"""The terminal console: one question at a time, with no need of a display."""

import time
from pathlib import Path

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.learning.answers import Answer
from vividnet_ros.learning.questions import BLANK, Question
from vividnet_ros.ros.client import wait_until
from vividnet_ros.ros.link import Link

_POLL_S = 0.2
_PATIENCE_S = 3.0
_HELP = (
    'Answer like "this is a ship", or give a suggestion\'s number. Enter skips a question, "undo" takes back the last '
    'lesson, and "quit" or Ctrl-C leaves.'
)


class TerminalConsole:
    """`pictures` is a folder for the questions' marked pictures."""

    def __init__(self, link: Link, pictures: Path) -> None:
        self._link, self._pictures = link, pictures
        self._skipped: set[int] = set()

    def run(self) -> None:
        print(_HELP)
        try:
            while True:
                self._ask(self._next_question())
        except (EOFError, KeyboardInterrupt):
            print()

    def _next_question(self) -> Question:
        began, said = time.monotonic(), ""
        while True:
            while self._link.decisions:
                print(self._link.decisions.pop(0).message, flush=True)
            if question := next((q for q in self._link.questions if q.id not in self._skipped), None):
                return question
            lost = "meta_learning" in self._link.missing_nodes() and time.monotonic() > began + _PATIENCE_S
            news = "The meta_learning node is not running. Waiting for it..." if lost else "Waiting for a question..."
            if news != said:
                print(said := news, flush=True)
            time.sleep(_POLL_S)

    def _ask(self, question: Question) -> None:
        offers = {str(number): own.text for number, own in enumerate(question.suggestions, 1)}
        print(f"\n{question.text}\n  picture: {self._save_picture(question)}")
        print(*(f"  {number}. {text}" for number, text in offers.items()), sep="\n")
        before = self._link.questions
        while (text := input("> ").strip()).lower() not in ("", "skip"):
            if text.lower() in ("quit", "exit", "q"):
                raise EOFError
            if text in offers and BLANK in (text := offers[text]):
                text = (opening := text.removesuffix(BLANK)) + input(f"> {opening}")
            try:
                if text.lower() == "undo":
                    print(self._link.knowledge.undo())
                else:
                    print(self._link.answer(Answer(text, question.id)).message)
            except VividNetError as error:
                print(error)
                if text.lower() == "undo" or error.status not in (Status.UNKNOWN_OBJECT, Status.STALE):
                    continue
            # The questions come on a topic of their own, and may be a moment behind the reply.
            wait_until(lambda: self._link.questions != before, _POLL_S)
            return
        self._skipped.add(question.id)

    def _save_picture(self, question: Question) -> str:
        path, began = self._pictures / f"question-{question.id}.jpg", time.monotonic()
        while True:
            try:
                path.write_bytes(self._link.picture(question.id))
                return str(path)
            except VividNetError as error:
                # A new question's frame is still on its way.
                if error.status is not Status.STALE or time.monotonic() > began + 1:
                    return f"none ({error})"
                time.sleep(_POLL_S)
