"""Questions, answers and what came of them."""

from typing import Any

from vividnet_ros import msg
from vividnet_ros.capsules.knowledge import Remedy
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.learning.answers import Answer
from vividnet_ros.learning.questions import Learnt, Question
from vividnet_ros.ros.conversions.scenes import from_time, to_time

_REMEDIES = {
    Remedy.NONE: msg.OracleAnswer.FROM_TEXT,
    Remedy.NEW_ROUTE: msg.OracleAnswer.NEW_ROUTE,
    Remedy.NEW_CAPSULE: msg.OracleAnswer.NEW_CAPSULE,
    Remedy.IGNORE: msg.OracleAnswer.IGNORE,
}
_BY_NUMBER = {number: remedy for remedy, number in _REMEDIES.items()}


def to_question(question: Question) -> Any:
    stamp = to_time(question.stamp_ns)
    return msg.OracleQuestion(
        id=question.id, text=question.text, tracks=list(question.tracks), source=question.source, stamp=stamp
    )


def from_question(message: Any) -> Question:
    return Question(message.id, message.text, tuple(message.tracks), message.source, from_time(message.stamp))


def to_answer(answer: Answer, number: int) -> Any:
    return msg.OracleAnswer(
        id=number,
        question_id=answer.question_id,
        text=answer.text,
        tracks=list(answer.tracks),
        symbol=answer.symbol,
        remedy=_REMEDIES[answer.remedy or Remedy.NONE],
    )


def from_answer(message: Any) -> Answer:
    if message.remedy not in _BY_NUMBER or message.attribute:
        raise VividNetError(
            "this version learns symbols and routes, but no attributes: use FROM_TEXT, NEW_ROUTE, NEW_CAPSULE or IGNORE"
        )
    remedy = _BY_NUMBER[message.remedy] if message.remedy else None
    return Answer(message.text, message.question_id, tuple(message.tracks), message.symbol, remedy)


def to_result(outcome: Learnt | VividNetError, answer: Any, revision: int) -> Any:
    message = msg.OracleResult(answer_id=answer.id, question_id=answer.question_id, knowledge_revision=revision)
    if isinstance(outcome, VividNetError):
        message.status, message.message = int(outcome.status), str(outcome)
    else:
        message.success, message.message = True, outcome.message
        message.remedy, message.symbol = _REMEDIES[outcome.remedy], outcome.symbol
    return message


def from_result(message: Any) -> Learnt | VividNetError:
    if not message.success:
        return VividNetError(message.message, Status(message.status))
    return Learnt(_BY_NUMBER[message.remedy], message.symbol, message.message)
