"""Mirror the record in what MLflow's UI shows: the champion alias, and each version's tags."""

from contextlib import suppress

from mlflow.exceptions import MlflowException

from creditglm.registry.history import History, Version
from creditglm.registry.record import ApprovalRecord
from creditglm.store.client import unless

CHAMPION, CHALLENGER = "champion", "challenger"
_MOVE_TAG = "creditglm.move_under_way"


def show_in_mlflow(record: ApprovalRecord, numbers: set[int | None]) -> None:
    """Again if the record has grown meanwhile, so that the last word is never an old one."""
    shown = 0
    while len((history := record.history()).events) > shown:
        shown = len(history.events)
        for number in filter(None, numbers):
            for key, value in _tags(history, history.versions[number]).items():
                with suppress(MlflowException):  # only a mirror, and another machine may be setting the same tag
                    record.store.client.set_model_version_tag(record.name, str(number), key, value)


def point_champion_alias(record: ApprovalRecord) -> None:
    """Until it agrees with the record, which another machine may be adding to."""
    while (champion := record.history().champion) and aliased(record, CHAMPION) != champion:
        set_alias(record, CHAMPION, champion)
    if champion and aliased(record, CHALLENGER) == champion:
        record.store.client.delete_registered_model_alias(record.name, CHALLENGER)


def note_a_move(record: ApprovalRecord, place: int) -> None:
    """Before the event at this place is written, so that a command that is cut short after it can be told."""
    with suppress(MlflowException):  # another machine may be setting the same tag
        record.store.client.set_registered_model_tag(record.name, _MOVE_TAG, place)


def note_the_move_done(record: ApprovalRecord) -> None:
    model = record.registered_model()
    if model and _MOVE_TAG in model.tags:
        with unless("RESOURCE_DOES_NOT_EXIST"):
            record.store.client.delete_registered_model_tag(record.name, _MOVE_TAG)


def move_is_unfinished(record: ApprovalRecord, history: History) -> bool:
    """Whether the latest promotion or rollback is on record, but its command did not come to its end."""
    model = record.registered_model()
    return model is not None and model.tags.get(_MOVE_TAG) == str(history.latest_move)


def set_alias(record: ApprovalRecord, alias: str, number: int) -> None:
    """Of two machines that make one alias at the same moment, MLflow refuses one. It can then be moved."""
    with suppress(MlflowException):
        return record.store.client.set_registered_model_alias(record.name, alias, str(number))
    return record.store.client.set_registered_model_alias(record.name, alias, str(number))


def aliased(record: ApprovalRecord, alias: str) -> int | None:
    model = record.registered_model()
    return int(model.aliases[alias]) if model and alias in model.aliases else None


def _tags(history: History, version: Version) -> dict[str, str]:
    tags = {"status": history.standing(version.number), "model_sha256": version.model_sha256}
    for name, gate in version.gates.items():
        tags[f"gate.{name}"] = f"{'waived; ' if name in version.waived else ''}{gate}"
    if verdict := version.verdict:
        tags["approval"] = verdict.summary
    return tags
