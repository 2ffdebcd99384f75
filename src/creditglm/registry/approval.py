"""Only a version that passed its gates and that a person approved becomes the champion."""

import logging
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from creditglm.data.labels import folded
from creditglm.errors import ApprovalError, FailedGatesError, StoreError, suggestion
from creditglm.registry.champion import ChampionScores
from creditglm.registry.gates import AgainstChampion, ProhibitedColumns
from creditglm.registry.history import Action, Event, GateResult, History, Version
from creditglm.registry.mirror import (
    CHALLENGER,
    CHAMPION,
    aliased,
    move_is_unfinished,
    note_a_move,
    note_a_refusal,
    note_the_move_done,
    point_champion_alias,
    show_in_mlflow,
)
from creditglm.store.client import store_errors, unless
from creditglm.training.stages import Stages

if TYPE_CHECKING:
    from creditglm.registry.registry import Registry

log = logging.getLogger(__name__)


def approve(registry: Registry, number: int, by: str, reason: str, waive: Sequence[str] = ()) -> Version:
    _require_words(by=by, reason=reason)

    def decide(history: History) -> Event:
        version = history.version(number)
        authors = (version.origin.trained_by, version.registered_by)
        if folded(by) in map(folded, authors) and not registry.study.allow_self_approval:
            raise ApprovalError(
                f"{by} trained or registered version {number}, and so cannot approve it. "
                "Ask another person, or set allow_self_approval in the study."
            )
        _refuse_prohibited(registry, version)
        _refuse_needless_waivers(version, waive)
        _refuse_failed_gates(version, set(waive))
        return _event("approved", version, by, reason=reason, waived=tuple(dict.fromkeys(waive)))

    return _record(registry, decide, number).version(number)


def reject(registry: Registry, number: int, by: str, reason: str) -> None:
    _require_words(by=by, reason=reason)

    def decide(history: History) -> Event:
        if number == history.champion:
            raise ApprovalError(f"Version {number} is the champion. Roll back or promote another first.")
        return _event("rejected", history.version(number), by, reason=reason)

    _record(registry, decide, number)


def promote(registry: Registry, number: int, by: str, reason: str = "") -> History:
    _require_words(by=by)

    def decide(history: History) -> Event | None:
        version = history.version(number)
        if number == history.champion:
            return None  # which still puts the alias right
        if not version.is_approved:
            raise ApprovalError(f"Version {number} is {history.standing(number)}. Approve it first.")
        _refuse_prohibited(registry, version)
        _refuse_deleted(registry, number)
        if version.gated_against != history.champion:
            gate = _champion_gate_now(registry, version)
            return _event("gates redone", version, by, gates=(gate,), champion_version=history.champion)
        _refuse_failed_gates(version, set(version.waived))
        return _event("promoted", version, by, reason=reason)

    while (history := _record(registry, decide, number, moves_champion=True)).champion != number:
        pass  # the gates were redone
    return history


def rollback(registry: Registry, by: str, reason: str = "") -> History:
    _require_words(by=by)

    def decide(history: History) -> Event | None:
        record, left = registry.record, _rolled_back_from(history)
        if left and (move_is_unfinished(record, history) or aliased(record, CHAMPION) == left):
            log.warning("The rollback from version %d was cut short. This finishes it, and goes no further.", left)
            return None
        if len(history.champions) < 2:
            raise ApprovalError(f"{history.name} has no earlier champion to go back to. Promote another version.")
        version = history.version(history.champions[-2])
        if not version.is_approved:
            raise ApprovalError(
                f"The earlier champion, version {version.number}, has since been rejected. Approve it again first."
            )
        _refuse_prohibited(registry, version)
        _refuse_deleted(registry, version.number)
        return _event("rolled back", version, by, reason=reason)

    return _record(registry, decide, moves_champion=True)


def _record(
    registry: Registry,
    decide: Callable[[History], Event | None],
    number: int | None = None,
    moves_champion: bool = False,
) -> History:
    """Writing the event is what counts. Whatever can refuse comes before it, and nothing after it fails the command."""
    store, record = registry.store, registry.record

    def decide_and_note(history: History) -> Event | None:
        event = decide(history)
        if event and event.action in ("promoted", "rolled back"):
            note_a_move(record, len(history.events))
        return event

    with store.workspace.lock("registry"):
        before = record.history().champions[-1:]
        history = record.append(decide_and_note)
        try:
            with store_errors():
                if moves_champion:
                    point_champion_alias(record)
                if number and history.standing(number) == "rejected" and registry.challenger() == number:
                    store.client.delete_registered_model_alias(record.name, CHALLENGER)
                if number:
                    note_a_refusal(record, number, None)
                show_in_mlflow(record, {number, *history.champions[-2:], *before, _rolled_back_from(history)})
                if moves_champion:
                    note_the_move_done(record)
        except StoreError as error:
            log.warning("The decision is on record, but MLflow does not show it yet. Repeat the command. %s", error)
    return history


def _rolled_back_from(history: History) -> int | None:
    """The version that was the champion before, if the latest move was a rollback."""
    place = history.latest_move
    if place is None or history.events[place].action != "rolled back":
        return None
    return History(history.name, history.events[:place]).champion


def _refuse_deleted(registry: Registry, number: int) -> None:
    with unless("RESOURCE_DOES_NOT_EXIST"):
        registry.store.client.get_model_version(registry.study.name, str(number))
        return
    raise ApprovalError(
        f"Version {number} has been deleted in MLflow, so it cannot be the champion, and nothing has changed. "
        f"Restore MLflow from a backup, or promote another version. Named by its number, it still scores."
    )


def _event(action: Action, version: Version, by: str, **details: object) -> Event:
    identity = {"action": action, "version": version.number, "model_sha256": version.model_sha256, "by": by.strip()}
    return Event.model_validate(identity | details)


def _champion_gate_now(registry: Registry, version: Version) -> GateResult:
    """On the study's loans as they are now."""
    log.info("The champion has changed since version %d was trained; comparing the two again", version.number)
    loans, level = Stages(registry.study).all_loans, registry.study.gates.champion_p
    champion, trained_on = registry.champion(), registry.footprint(version.number).holds(loans.frame)
    if champion is None or trained_on is None:
        obstacle = "the data no longer has the columns that tell which rows this version trained on"
        return AgainstChampion(obstacle if champion else None, level).result()
    found = ChampionScores(champion, loans.take(~trained_on)).compare(registry.model_of(version))
    return AgainstChampion(found, level).result()


def _require_words(**texts: str) -> None:
    for option, text in texts.items():
        if not text.strip():
            raise ApprovalError(f'The record needs "{option}". Give it some text.')


def _refuse_prohibited(registry: Registry, version: Version) -> None:
    """By the study as it was and as it is now. Loading the model also checks its hash."""
    today = ProhibitedColumns(registry.model_of(version).columns, registry.study.prohibited)
    for gate in (version.gates[today.name], today.result()):
        if not gate.passed:
            raise ApprovalError(
                f"Version {version.number} {gate.figure}, which is prohibited. That gate cannot be waived; "
                "train a model without it."
            )


def _refuse_needless_waivers(version: Version, waive: Sequence[str]) -> None:
    for name in waive:
        if name not in version.gates:
            raise ApprovalError(f'Version {version.number} has no gate "{name}". {suggestion(name, version.gates)}')
        if name not in {gate.name for gate in version.failed_gates}:
            raise ApprovalError(f'Version {version.number} did not fail the gate "{name}". Leave that waiver out.')


def _refuse_failed_gates(version: Version, waived: set[str]) -> None:
    if failed := [gate for gate in version.failed_gates if gate.name not in waived]:
        lines = [f"Version {version.number} has not passed its gates.", *(f"  {gate.name} {gate}" for gate in failed)]
        raise FailedGatesError("\n".join(lines), [gate.name for gate in version.failed_gates])
