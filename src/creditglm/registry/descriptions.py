"""What the pages of a registered model and of its versions say in MLflow."""

import shlex

from creditglm.markdown import code_block, markdown_text
from creditglm.registry.history import Event, History, Version
from creditglm.store.artifacts import REPORT
from creditglm.store.client import TRAINING_LAYOUT

YOURS = "*creditglm keeps the text above up to date. Notes below this line are kept.*"
_NO_CHAMPION = "**There is no champion yet.**"
_TO_PROMOTE = "To make it the champion, move that alias to it while `creditglm ui` runs; or"
_LONGEST = 5_000  # in MLflow's schema
_MOST_EVENTS, _LONGEST_TEXT = 4, 300


class Descriptions:
    """`files` is the address of the record's artifacts in MLflow's UI."""

    def __init__(self, history: History, study_file: str, files: str) -> None:
        self._history, self._study_file, self._files = history, study_file, files

    def of_version(self, version: Version, refusal: str | None) -> str:
        number, standing = version.number, self._history.standing_in_words(version.number)
        events = [event for event in self._history.events if self._concerns(event, number)]
        heading = f"**Version {number} ({version.origin.variant}) is {standing}.**"
        lead = f"{heading} {version.gates_in_words} {self._link(number)}"
        return _paragraphs(lead, refusal and f"**{_short(refusal)}**", _listed(events), self._next_step(version))

    def of_model(self) -> str:
        history, champion = self._history, self._history.champion
        lead = f"**The champion is version {champion}.** {self._link(champion)}" if champion else _NO_CHAMPION
        moves = [event for event in history.events if event.action in ("promoted", "rolled back")]
        standing = history.standing(latest := max(history.versions))
        if standing == "rejected" or any(one.version == latest for one in moves):
            return _paragraphs(lead, _listed(moves), self._next_step(history.versions[champion or latest]))
        waiting = f"Version {latest} is {standing}. {self._link(latest)}"
        return _paragraphs(lead, _listed(moves), waiting, self._next_step(history.versions[latest]))

    def _concerns(self, event: Event, number: int) -> bool:
        """A rollback is about the version that it ends, too."""
        if event.action != "rolled back" or event.version == number:
            return event.version == number and event.action != "gates redone"
        return History(self._history.name, self._history.events[: self._history.events.index(event)]).champion == number

    def _link(self, number: int) -> str:
        return f"[The report on version {number}]({report_page(self._files, number)})"

    def _next_step(self, version: Version) -> str:
        number, standing = str(version.number), self._history.standing(version.number)
        waivers = [word for gate in version.failed_gates for word in ("--waive", gate.name)]
        purpose, verb, *options = {
            "champion": ("To score with it", "score", "FILE", "-o", "scored.csv"),
            "approved": (_TO_PROMOTE, "promote", number),
            "rejected": ("To train another", "run"),
        }.get(standing, ("Once it is reviewed", "approve", number, "--by", "NAME", "--reason", "TEXT", *waivers))
        return f"{purpose}:\n\n{code_block(shlex.join(['creditglm', verb, self._study_file, *options]))}"


def report_page(files: str, number: int) -> str:
    return f"{files}/version-{number}/{REPORT}{TRAINING_LAYOUT}"


def with_notes(ours: str, present: str | None) -> str:
    """What a person wrote stays, below ours. It is never cut short; ours is."""
    notes = (present or "").rpartition(YOURS)[2].strip()
    whole = f"{ours}\n\n{YOURS}\n\n{notes}".strip()
    shortened = f"{ours[: max(_LONGEST - len(notes) - 100, 0)]}\n\n{YOURS}\n\n{notes}"[-_LONGEST:]
    return whole if len(whole) <= _LONGEST else shortened


def _listed(events: list[Event]) -> str:
    lines = []
    for event in reversed(events[-_MOST_EVENTS:]):
        version = f"version {event.version}"
        what = f"rolled back to {version}" if event.action == "rolled back" else f"{version} {event.action}"
        why = f": {_short(event.reason)}" if event.reason else ""
        lines.append(f"- {event.time:%Y-%m-%d %H:%M} UTC, {what} by {_short(event.by)}{why}")
    return "\n".join(lines)


def _short(text: str) -> str:
    return markdown_text(text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}...")


def _paragraphs(*texts: str | None) -> str:
    return "\n\n".join(filter(None, texts))
