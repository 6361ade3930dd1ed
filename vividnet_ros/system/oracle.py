"""Raises and answers questions in the library, where no node watches each frame."""

from pathlib import Path

from vividnet_ros.files import version_of
from vividnet_ros.learning.agent import Agent
from vividnet_ros.learning.answers.answer_parser import Answer
from vividnet_ros.learning.answers.teacher import Teacher
from vividnet_ros.learning.questions.question import Learnt, Question
from vividnet_ros.learning.questions.question_store import QuestionStore
from vividnet_ros.memory.storage.database import MAX_INTEGER
from vividnet_ros.memory.storage.reader import NEWEST_FIRST, MemoryRange
from vividnet_ros.memory.store import Store
from vividnet_ros.system.state import claim

# The most remembered frames that one call looks through, which is a minute at 30 Hz.
MAX_FRAMES = 1800


class Oracle:
    """Shows the agent what has been remembered since it was last asked. A program that never asks pays nothing."""

    def __init__(self, state: Path, teacher: Teacher, store: Store) -> None:
        self._state, self._teacher, self._store = state, teacher, store
        self._agent: Agent | None = None
        self._last_id, self._version = 0, self._stored_version()

    def questions(self) -> list[Question]:
        with claim(self._state, "knowledge"):
            agent = self._current_agent()
            self._store.vocabulary = self._teacher.network.knowledge.vocabulary
            with self._store.reading() as reader:
                newer = reader.frames(MemoryRange(ids=(self._last_id + 1, MAX_INTEGER)), NEWEST_FIRST)
                frames = [frame for _, frame in zip(range(MAX_FRAMES), newer, strict=False)]
            for table, frame in reversed(frames):
                agent.observe(scene := table.observation(frame))
                self._last_id = scene.id or 0
            self._version = self._stored_version()
            return list(agent.questions)

    def answer(self, number: int, text: str) -> Learnt:
        with claim(self._state, "knowledge"):
            learnt = self._current_agent().answer(Answer(text, number))
            self._version = self._stored_version()
            return learnt

    def _stored_version(self) -> tuple[int, ...]:
        return version_of(path) if (path := self._state / "questions.json").exists() else ()

    def _current_agent(self) -> Agent:
        """Returns the agent, which is made again if another process has changed the questions."""
        self._teacher.refresh()
        if not self._agent or self._version != self._stored_version():
            self._agent = Agent(self._teacher, QuestionStore(self._state))
        self._agent.review()
        return self._agent
