"""The events in a registered model's life, and where they leave each version."""

from datetime import UTC, datetime
from typing import Literal

from pydantic import Field, TypeAdapter

from creditglm.errors import StoreError, listing
from creditglm.frozen import Frozen
from creditglm.workspace import system_user

FORMAT_VERSION = 2  # version 1 has no gate that is not assessed
Action = Literal["registered", "gates redone", "approved", "rejected", "promoted", "rolled back"]


class GateResult(Frozen):
    """What a gate found. It has passed, has failed, or could not be assessed; only a failure blocks approval."""

    name: str
    passed: bool  # false only for a failure
    assessed: bool = Field(default=True, exclude_if=bool)  # written only if false, so older events print as they did
    figure: str
    threshold: str

    @property
    def verdict(self) -> str:
        return "FAILED" if not self.passed else "passed" if self.assessed else "not assessed"

    @property
    def line(self) -> str:
        """For a terminal, where only a failure needs its threshold."""
        return f"{self.name} {self.verdict}: {self.figure}" if self.passed else f"{self.name} {self}"

    def __str__(self) -> str:
        return f"{self.verdict}: {self.figure} (required: {self.threshold})"


GATE_RESULTS = TypeAdapter(tuple[GateResult, ...])


class Origin(Frozen):
    variant: str
    run_id: str
    training_run_id: str
    trained_by: str
    fingerprint: str  # of the data and the study


class Event(Frozen):
    format_version: int = FORMAT_VERSION
    action: Action
    version: int  # for a rollback, the one that is restored
    model_sha256: str
    by: str
    system_user: str = Field(default_factory=system_user)
    time: datetime = Field(default_factory=lambda: datetime.now(UTC))
    reason: str = ""
    waived: tuple[str, ...] = ()
    gates: tuple[GateResult, ...] = ()
    champion_version: int | None = None  # the one that the gates held it against
    origin: Origin | None = None

    @property
    def summary(self) -> str:
        return f"{self.action} by {self.by} on {self.time:%Y-%m-%d %H:%M} UTC: {self.reason}"

    def __str__(self) -> str:
        action = "restored by a rollback" if self.action == "rolled back" else self.action
        who = f"{self.by} (system user {self.system_user})"
        lines = [f"{self.time:%Y-%m-%d %H:%M:%S} UTC  version {self.version} {action} by {who}"]
        lines += [f"{gate.name} {gate}" for gate in self.gates if not gate.passed or not self.origin]
        lines += [f"waived: {name}" for name in self.waived]
        if self.reason:
            lines.append(f"reason: {self.reason}")
        return "\n    ".join(" ".join(line.splitlines()) for line in lines)


class Version:
    def __init__(self, registration: Event, origin: Origin) -> None:
        self.number, self.model_sha256 = registration.version, registration.model_sha256
        self.origin, self.registered_by = origin, registration.by
        self.gates = {gate.name: gate for gate in registration.gates}
        self.gated_against = self.first_gated_against = registration.champion_version
        self.verdict: Event | None = None  # the latest approval or rejection
        self.waived: set[str] = set()

    @property
    def gates_in_words(self) -> str:
        failed = ", ".join(gate.name for gate in self.failed_gates)
        others = ", ".join(gate.name for gate in self.gates.values() if not gate.assessed)
        if not (failed or others):
            return "It passed its gates."
        lead = f"It failed these gates: {failed}." if failed else "It failed no gate."
        return f"{lead} These were not assessed: {others}." if others else lead

    @property
    def is_approved(self) -> bool:
        return self.verdict is not None and self.verdict.action == "approved"

    @property
    def failed_gates(self) -> list[GateResult]:
        return [gate for gate in self.gates.values() if not gate.passed]


class History:
    def __init__(self, name: str, events: list[Event]) -> None:
        self.name, self.events = name, events
        self.versions: dict[int, Version] = {}
        self.champions: list[int] = []  # the last is the champion, and a rollback takes it off
        for event in events:
            self._apply(event)

    @property
    def champion(self) -> int | None:
        return self.champions[-1] if self.champions else None

    @property
    def latest_move(self) -> int | None:
        """The place among the events of the promotion or rollback that made the champion."""
        places = (place for place, event in enumerate(self.events) if event.action in ("promoted", "rolled back"))
        return max(places, default=None)

    def version(self, number: int) -> Version:
        if number not in self.versions:
            known = (
                f"It has {listing(reversed(self.versions), 10)}." if self.versions else "Train one with creditglm run."
            )
            raise StoreError(f"{self.name} has no fully registered version {number}. {known}")
        return self.versions[number]

    def standing(self, number: int) -> str:
        verdict = self.versions[number].verdict
        return "champion" if number == self.champion else verdict.action if verdict else "awaiting approval"

    def standing_in_words(self, number: int) -> str:
        """To follow "is"."""
        return "the champion" if number == self.champion else self.standing(number)

    def to_dict(self) -> dict[str, object]:
        versions = [
            {"version": number, "variant": one.origin.variant, "status": self.standing(number)}
            for number, one in self.versions.items()
        ]
        return {
            "champion": self.champion,
            "versions": versions,
            "events": [event.model_dump(mode="json") for event in self.events],
        }

    def __str__(self) -> str:
        if not self.events:
            return f"{self.name} has no versions yet."
        standings = (
            f"Version {number} ({one.origin.variant}): {self.standing(number)}" for number, one in self.versions.items()
        )
        return "\n".join([*map(str, self.events), "", *standings])

    def _apply(self, event: Event) -> None:
        gates = {gate.name: gate for gate in event.gates}
        if event.origin:
            self.versions[event.version] = Version(event, event.origin)
        version = self.versions[event.version]
        if event.action == "gates redone":
            version.gates |= gates
            version.gated_against = event.champion_version
            version.waived -= set(gates)  # a waiver is for the figure that its author saw
        elif event.action in ("approved", "rejected"):
            version.verdict, version.waived = event, set(event.waived)
        elif event.action == "promoted":
            self.champions.append(event.version)
        elif event.action == "rolled back":
            self.champions.pop()
