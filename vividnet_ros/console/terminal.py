"""The terminal console: one question at a time, with no need of a display."""

import time
from pathlib import Path

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.learning.answers import Answer
from vividnet_ros.learning.questions import Question
from vividnet_ros.ros.link import Link

_POLL_S = 0.2
_PATIENCE_S = 3.0
_HELP = 'Answer like "this is a ship", or say "ignore this". Enter skips a question, and "quit" or Ctrl-C leaves.'


class TerminalConsole:
    """`pictures` is a folder for the questions' marked pictures."""

    def __init__(self, link: Link, pictures: Path) -> None:
        self._link, self._pictures = link, pictures
        self._done: set[int] = set()

    def run(self) -> None:
        print(_HELP)
        try:
            while True:
                self._ask(self._next_question())
        except (EOFError, KeyboardInterrupt):
            print()

    def _next_question(self) -> Question:
        began, said = time.monotonic(), ""
        while not (question := next((q for q in self._link.questions if q.id not in self._done), None)):
            lost = "meta_learning" in self._link.missing_nodes() and time.monotonic() > began + _PATIENCE_S
            news = "The meta_learning node is not running. Waiting for it..." if lost else "Waiting for a question..."
            if news != said:
                print(said := news, flush=True)
            time.sleep(_POLL_S)
        return question

    def _ask(self, question: Question) -> None:
        print(f"\n{question.text}\n  picture: {self._save_picture(question)}")
        while (text := input("> ").strip()).lower() not in ("", "skip"):
            if text.lower() in ("quit", "exit", "q"):
                raise EOFError
            try:
                print(self._link.answer(Answer(text, question.id)).message)
                break
            except VividNetError as error:
                print(error)
                if error.status is Status.UNKNOWN_OBJECT:
                    break
        self._done.add(question.id)

    def _save_picture(self, question: Question) -> str:
        path = self._pictures / f"question-{question.id}.jpg"
        try:
            path.write_bytes(self._link.picture(question.id))
        except VividNetError as error:
            return f"none ({error})"
        return str(path)
