"""Only a version that passed its gates and that a person approved becomes the champion."""

import logging
from collections.abc import Callable, Sequence
from typing import get_args

from creditglm.data.labels import folded
from creditglm.data.loans import Loans
from creditglm.errors import ApprovalError, StoreError, suggestion
from creditglm.registry.champion import Arena
from creditglm.registry.gates import NEVER_WAIVED, Gate, GateName, champion_gate, prohibited_gate
from creditglm.registry.history import Action, Event, History, Version
from creditglm.registry.mirror import (
    CHALLENGER,
    CHAMPION,
    aliased,
    challenger_of,
    move_is_unfinished,
    note_a_move,
    note_the_move_done,
    point_champion_alias,
    show_in_mlflow,
)
from creditglm.registry.record import ApprovalRecord
from creditglm.registry.versions import current_champion, footprint_of, load_version
from creditglm.store.client import Store, store_errors, unless

log = logging.getLogger(__name__)


def approve(store: Store, number: int, by: str, reason: str, waive: Sequence[str] = ()) -> Version:
    _require_words(by=by, reason=reason)

    def decide(history: History) -> Event:
        version = history.version(number)
        authors = (version.origin.trained_by, version.registered_by)
        if folded(by) in map(folded, authors) and not store.study.allow_self_approval:
            raise ApprovalError(
                f"{by} trained or registered version {number}, and so cannot approve it. "
                "Ask another person, or set allow_self_approval in the study."
            )
        _refuse_prohibited(store, version)
        _refuse_needless_waivers(version, waive)
        _refuse_failed_gates(version, set(waive))
        return _event("approved", version, by, reason=reason, waived=tuple(dict.fromkeys(waive)))

    return _record(store, decide, number).version(number)


def reject(store: Store, number: int, by: str, reason: str) -> None:
    _require_words(by=by, reason=reason)

    def decide(history: History) -> Event:
        if number == history.champion:
            raise ApprovalError(f"Version {number} is the champion. Roll back or promote another first.")
        return _event("rejected", history.version(number), by, reason=reason)

    _record(store, decide, number)


def promote(store: Store, number: int, by: str, current_loans: Callable[[], Loans]) -> History:
    """`current_loans` is called only if the champion is not the one that the version was held against."""
    _require_words(by=by)

    def decide(history: History) -> Event | None:
        version = history.version(number)
        if number == history.champion:
            return None  # which still puts the alias right
        if not version.is_approved:
            raise ApprovalError(f"Version {number} is {history.standing(number)}. Approve it first.")
        _refuse_prohibited(store, version)
        _refuse_deleted(store, number)
        if version.gated_against != history.champion:
            gate = _champion_gate_now(store, version, current_loans())
            return _event("gates redone", version, by, gates=(gate,), champion_version=history.champion)
        _refuse_failed_gates(version, set(version.waived))
        return _event("promoted", version, by)

    while (history := _record(store, decide, number, moves_champion=True)).champion != number:
        pass  # the gates were redone
    return history


def rollback(store: Store, by: str, reason: str = "") -> History:
    _require_words(by=by)

    def decide(history: History) -> Event | None:
        ledger, left = ApprovalRecord(store), _rolled_back_from(history)
        if left and (move_is_unfinished(ledger, history) or aliased(ledger, CHAMPION) == left):
            log.warning("The rollback from version %d was cut short. This finishes it, and goes no further.", left)
            return None
        if len(history.champions) < 2:
            raise ApprovalError(f"{history.name} has no earlier champion to go back to. Promote another version.")
        version = history.version(history.champions[-2])
        if not version.is_approved:
            raise ApprovalError(
                f"The earlier champion, version {version.number}, has since been rejected. Approve it again first."
            )
        _refuse_prohibited(store, version)
        _refuse_deleted(store, version.number)
        return _event("rolled back", version, by, reason=reason)

    return _record(store, decide, moves_champion=True)


def _record(
    store: Store, decide: Callable[[History], Event | None], number: int | None = None, moves_champion: bool = False
) -> History:
    """Writing the event is what counts. Whatever can refuse comes before it, and nothing after it fails the command."""
    ledger = ApprovalRecord(store)

    def decide_and_note(history: History) -> Event | None:
        event = decide(history)
        if event and event.action in ("promoted", "rolled back"):
            note_a_move(ledger, len(history.events))
        return event

    with store.workspace.lock("registry"):
        before = ledger.history().champions[-1:]
        history = ledger.append(decide_and_note)
        try:
            with store_errors():
                if moves_champion:
                    point_champion_alias(ledger)
                if number and history.standing(number) == "rejected" and challenger_of(store) == number:
                    store.client.delete_registered_model_alias(ledger.name, CHALLENGER)
                show_in_mlflow(ledger, {number, *history.champions[-2:], *before, _rolled_back_from(history)})
                if moves_champion:
                    note_the_move_done(ledger)
        except StoreError as error:
            log.warning("It is on record, but MLflow does not show it yet; repeat the command for that. %s", error)
    return history


def _rolled_back_from(history: History) -> int | None:
    """The version that was the champion before, if the latest move was a rollback."""
    place = history.latest_move
    if place is None or history.events[place].action != "rolled back":
        return None
    return History(history.name, history.events[:place]).champion


def _refuse_deleted(store: Store, number: int) -> None:
    with unless("RESOURCE_DOES_NOT_EXIST"):
        store.client.get_model_version(store.study.name, str(number))
        return
    raise ApprovalError(
        f"Version {number} has been deleted in MLflow, so it cannot be the champion, and nothing has changed. "
        f"Restore MLflow from a backup, or promote another version. With --version {number}, it still scores."
    )


def _event(action: Action, version: Version, by: str, **details: object) -> Event:
    identity = {"action": action, "version": version.number, "model_sha256": version.model_sha256, "by": by.strip()}
    return Event.model_validate(identity | details)


def _champion_gate_now(store: Store, version: Version, loans: Loans) -> Gate:
    champion, trained_on = current_champion(store), footprint_of(store, version).holds(loans.frame)
    if champion is None or trained_on is None:
        obstacle = "the data no longer has the columns that tell which rows this version trained on"
        return champion_gate(obstacle if champion else None, store.study.gates)
    model, loans = load_version(store, version), loans.take(~trained_on)
    probability = model.probabilities(model.encode(loans.frame))
    return champion_gate(Arena(champion, loans).duel(model, probability), store.study.gates)


def _require_words(**texts: str) -> None:
    for option, text in texts.items():
        if not text.strip():
            raise ApprovalError(f'The record needs "{option}". Give it some text.')


def _refuse_prohibited(store: Store, version: Version) -> None:
    """By the study as it was and as it is now. Loading the model also checks its hash."""
    for gate in (version.gates[NEVER_WAIVED], prohibited_gate(load_version(store, version), store.study.prohibited)):
        if not gate.passed:
            raise ApprovalError(
                f"Version {version.number} {gate.figure}, which is prohibited. That gate cannot be waived; "
                "train a model without it."
            )


def _refuse_needless_waivers(version: Version, waive: Sequence[str]) -> None:
    for name in waive:
        if name not in get_args(GateName):
            raise ApprovalError(f'There is no gate "{name}". {suggestion(name, version.gates)}')
        if name not in {gate.name for gate in version.failed_gates}:
            raise ApprovalError(f'Version {version.number} did not fail the gate "{name}". Leave that waiver out.')


def _refuse_failed_gates(version: Version, waived: set[str]) -> None:
    if failed := [gate for gate in version.failed_gates if gate.name not in waived]:
        options = " ".join(f"--waive {gate.name}" for gate in version.failed_gates)
        lines = [f"Version {version.number} has not passed its gates.", *(f"  {gate.name} {gate}" for gate in failed)]
        raise ApprovalError("\n".join([*lines, f"Train a better model, or approve it with {options} and a reason."]))
