"""Questions, answers and what came of them, and changes to the knowledge."""

from typing import Any

from vividnet_ros import msg, srv
from vividnet_ros.capsules.knowledge.lessons import Action, Remedy
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.learning.answers.answer_parser import Answer
from vividnet_ros.learning.editing.edits import EditRequest
from vividnet_ros.learning.questions.question import Learnt, Question, Suggestion
from vividnet_ros.ros.conversions.scenes import from_observation, from_time, member, to_observation, to_time

# Each member's place is its constant's value in the message.
_REMEDIES = (
    *(Remedy.NONE, Remedy.NEW_ROUTE, Remedy.NEW_CAPSULE, Remedy.MORE_DATA, Remedy.NEW_ATTRIBUTE),
    *(Remedy.IGNORE, Remedy.COUNTER_EXAMPLE),
)
_ACTIONS = (Action.RENAME, Action.FORGET, Action.UNDO, Action.IMPORT)
_UNSTATED = -1.0


def to_question(question: Question) -> Any:
    suggestions = [
        msg.Suggestion(**vars(own) | {"remedy": _REMEDIES.index(own.remedy)}) for own in question.suggestions
    ]
    return msg.OracleQuestion(
        id=question.id,
        text=question.text,
        tracks=list(question.tracks),
        source=question.source,
        stamp=to_time(question.stamp_ns),
        imagined_in=question.imagined_in,
        suggestions=suggestions,
    )


def from_question(message: Any) -> Question:
    suggestions = tuple(
        Suggestion(own.text, _REMEDIES[own.remedy], own.probability, own.symbol, own.attribute)
        for own in message.suggestions
    )
    raised = (message.id, message.text, tuple(message.tracks), message.source, from_time(message.stamp))
    return Question(*raised, suggestions=suggestions, imagined_in=message.imagined_in)


def to_answer(answer: Answer, number: int) -> Any:
    converted = {
        "tracks": list(answer.tracks),
        "remedy": _REMEDIES.index(answer.remedy or Remedy.NONE),
        "degree": _UNSTATED if answer.degree is None else float(answer.degree),
        "scene": [to_observation(answer.scene)] if answer.scene else [],
    }
    return msg.OracleAnswer(id=number, **vars(answer) | converted)


def from_answer(message: Any) -> Answer:
    return Answer(
        message.text,
        message.question_id,
        tuple(message.tracks),
        message.symbol,
        member(_REMEDIES, message.remedy, "OracleAnswer.remedy") if message.remedy else None,
        message.attribute,
        message.verb,
        None if message.degree == _UNSTATED else message.degree,
        from_observation(message.scene[0]) if message.scene else None,
    )


def to_result(outcome: Learnt | VividNetError, **fields: int) -> Any:
    if isinstance(outcome, VividNetError):
        return msg.OracleResult(status=int(outcome.status), message=str(outcome), **fields)
    return msg.OracleResult(success=True, **vars(outcome) | {"remedy": _REMEDIES.index(outcome.remedy)}, **fields)


def from_result(message: Any) -> Learnt | VividNetError:
    if not message.success:
        return VividNetError(message.message, Status(message.status))
    return Learnt(_REMEDIES[message.remedy], message.symbol, message.message, message.attribute, message.lesson)


def to_edit(change: EditRequest) -> Any:
    return srv.EditKnowledge.Request(**vars(change) | {"action": _ACTIONS.index(change.action)})


def from_edit(request: Any) -> EditRequest:
    action = member(_ACTIONS, request.action, "EditKnowledge.action")
    return EditRequest(action, request.name, request.new_name, request.number, request.json)
