"""Converts the oracle's questions, answers and results, and edits to the knowledge."""

from typing import Any

from vividnet_ros import msg, srv
from vividnet_ros.capsules.knowledge.lessons import EditAction, Remedy
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.learning.answers.answer_parser import Answer
from vividnet_ros.learning.editing.edits import EditRequest
from vividnet_ros.learning.questions.question import Learnt, Question, Suggestion
from vividnet_ros.ros.conversions.scenes import from_observation, from_time, member, to_observation, to_time

# The remedies, indexed by their constants in the messages.
_REMEDIES = (
    *(Remedy.NONE, Remedy.NEW_ROUTE, Remedy.NEW_CAPSULE, Remedy.MORE_DATA, Remedy.NEW_ATTRIBUTE),
    *(Remedy.IGNORE, Remedy.COUNTER_EXAMPLE),
)
# The kinds of edit, indexed by their constants in `EditKnowledge`.
_ACTIONS = (EditAction.RENAME, EditAction.FORGET, EditAction.UNDO, EditAction.IMPORT)
# The value of `OracleAnswer.degree` when the answer gives no degree. A real degree is never negative.
_NO_DEGREE = -1.0


def to_question(question: Question) -> Any:
    """Converts a question and its suggested answers to an `OracleQuestion`."""
    suggestions = [
        msg.Suggestion(**vars(suggestion) | {"remedy": _REMEDIES.index(suggestion.remedy)})
        for suggestion in question.suggestions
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
    """Reads an `OracleQuestion`."""
    suggestions = tuple(
        Suggestion(
            suggestion.text,
            _REMEDIES[suggestion.remedy],
            suggestion.probability,
            suggestion.symbol,
            suggestion.attribute,
        )
        for suggestion in message.suggestions
    )
    raised = (message.id, message.text, tuple(message.tracks), message.source, from_time(message.stamp))
    return Question(*raised, suggestions=suggestions, imagined_in=message.imagined_in)


def to_answer(answer: Answer, number: int) -> Any:
    """Builds an `OracleAnswer`. `number` is the id that the result will refer to."""
    converted = {
        "tracks": list(answer.tracks),
        "remedy": _REMEDIES.index(answer.remedy or Remedy.NONE),
        "degree": _NO_DEGREE if answer.degree is None else float(answer.degree),
        "scene": [to_observation(answer.scene)] if answer.scene else [],
    }
    return msg.OracleAnswer(id=number, **vars(answer) | converted)


def from_answer(message: Any) -> Answer:
    """Reads an `OracleAnswer`. A remedy, degree or scene that is not given becomes None."""
    return Answer(
        message.text,
        message.question_id,
        tuple(message.tracks),
        message.symbol,
        member(_REMEDIES, message.remedy, "OracleAnswer.remedy") if message.remedy else None,
        message.attribute,
        message.verb,
        None if message.degree == _NO_DEGREE else message.degree,
        from_observation(message.scene[0]) if message.scene else None,
    )


def to_result(outcome: Learnt | VividNetError, **fields: int) -> Any:
    """Converts what was learnt, or the error, to an `OracleResult` with these further `fields`."""
    if isinstance(outcome, VividNetError):
        return msg.OracleResult(status=int(outcome.status), message=str(outcome), **fields)
    return msg.OracleResult(success=True, **vars(outcome) | {"remedy": _REMEDIES.index(outcome.remedy)}, **fields)


def from_result(message: Any) -> Learnt | VividNetError:
    """Reads an `OracleResult`. A failure is returned as an error, and not raised."""
    if not message.success:
        return VividNetError(message.message, Status(message.status))
    return Learnt(_REMEDIES[message.remedy], message.symbol, message.message, message.attribute, message.lesson)


def to_edit(change: EditRequest) -> Any:
    """Builds an `EditKnowledge` request."""
    return srv.EditKnowledge.Request(**vars(change) | {"action": _ACTIONS.index(change.action)})


def from_edit(request: Any) -> EditRequest:
    """Reads an `EditKnowledge` request, and raises if its action is unknown."""
    action = member(_ACTIONS, request.action, "EditKnowledge.action")
    return EditRequest(action, request.name, request.new_name, request.number, request.json)
