"""Mirror the record in what MLflow's UI shows: the champion alias, and tags and descriptions."""

from contextlib import suppress

from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from creditglm.registry.descriptions import Descriptions, with_notes
from creditglm.registry.history import History, Version
from creditglm.registry.record import ApprovalRecord
from creditglm.store.client import LONGEST_TAG, unless

CHAMPION, CHALLENGER = "champion", "challenger"
REFUSAL_TAG = "alias_taken_off"
_MOVE_TAG = "creditglm.move_under_way"


def show_in_mlflow(record: ApprovalRecord, numbers: set[int | None]) -> None:
    """Again if the record has grown meanwhile, so that the last word is never an old one."""
    shown = 0
    while len((history := record.history()).events) > shown:
        shown, versions = len(history.events), []
        for number in filter(None, numbers):
            with unless("RESOURCE_DOES_NOT_EXIST"):
                versions.append(record.store.client.get_model_version(record.name, str(number)))
        show_versions(record, history, versions)


def show_versions(record: ApprovalRecord, history: History, versions: list[ModelVersion]) -> set[int]:
    """Put right their tags and descriptions, and the model's. Returns those that needed it."""
    client, changed = record.store.client, set()
    descriptions = Descriptions(history, record.store.study.file.name, record.files_page())
    for shown in (one for one in versions if int(one.version) in history.versions):
        version = history.versions[int(shown.version)]
        wanted = _tags(history, version)
        wrong = {key: value for key, value in wanted.items() if shown.tags.get(key) != value}
        invented = [key for key in shown.tags if key not in wanted and key.startswith(("gate.", "approval"))]
        text = with_notes(descriptions.of_version(version, shown.tags.get(REFUSAL_TAG)), shown.description)
        with suppress(MlflowException):  # only a mirror, and another machine may be setting the same tag
            for key, value in wrong.items():
                client.set_model_version_tag(record.name, shown.version, key, value)
            for key in invented:
                client.delete_model_version_tag(record.name, shown.version, key)
            if text != shown.description:
                client.update_model_version(record.name, shown.version, text)
        if wrong or invented or text != shown.description:
            changed.add(version.number)
    if (model := record.registered_model()) and (
        text := with_notes(descriptions.of_model(), model.description)
    ) != model.description:
        with suppress(MlflowException):
            client.update_registered_model(record.name, text)
    return changed


def note_a_refusal(record: ApprovalRecord, number: int, text: str | None) -> None:
    """On a version's page, until the next event about it."""
    with suppress(MlflowException):
        if text:
            record.store.client.set_model_version_tag(record.name, str(number), REFUSAL_TAG, text[:LONGEST_TAG])
        else:
            record.store.client.delete_model_version_tag(record.name, str(number), REFUSAL_TAG)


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
        tags["approval"] = verdict.summary[:LONGEST_TAG]
    return tags
