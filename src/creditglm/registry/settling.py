"""Settle what people change by hand in MLflow: the champion alias, the tags, and copies of a version."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from creditglm.errors import CreditGLMError
from creditglm.registry import mirror
from creditglm.registry.mirror import CHAMPION
from creditglm.store.client import unless

if TYPE_CHECKING:
    from creditglm.registry.registry import Registry

_BY, _REASON = "a user of MLflow", f"made in MLflow, by moving the alias {CHAMPION}"
_A_COPY = "not ours: a copy made in MLflow"


def settle(registry: Registry) -> list[str]:
    """Returns a sentence for each thing that it did."""
    with registry.store.workspace.lock("registry"):
        if not registry.history().versions:
            return []
        return [*_settle_alias(registry), *_put_pages_right(registry), *_mark_copies(registry)]


def _settle_alias(registry: Registry) -> Iterator[str]:
    # The record is read first. A move elsewhere in between then shows as an alias that is ahead, which does no harm.
    record, history = registry.record, registry.history()
    is_under_way, number = mirror.move_is_unfinished(record, history), mirror.aliased(record, CHAMPION)
    if number == history.champion or len(registry.history().events) > len(history.events):
        return
    if number is not None and not is_under_way:
        try:
            registry.promote(number, _BY, _REASON)
        except CreditGLMError as error:
            refusal = f"The alias {CHAMPION} was moved to version {number} in MLflow, and was taken off again. {error}"
            mirror.note_a_refusal(record, number, refusal)
            yield refusal
        else:
            yield f"Version {number} is the champion, since the alias was moved to it in MLflow."
            return
    with unless("RESOURCE_DOES_NOT_EXIST"):  # the champion may have been deleted
        mirror.point_champion_alias(record)
    if (alias := mirror.aliased(record, CHAMPION)) and alias != registry.history().champion:
        registry.store.client.delete_registered_model_alias(record.name, CHAMPION)
    mirror.note_the_move_done(record)
    if number is None and mirror.aliased(record, CHAMPION):
        yield f"The alias {CHAMPION} is back on version {history.champion}."


def _put_pages_right(registry: Registry) -> Iterator[str]:
    versions = registry.store.model_versions(f"name = '{registry.study.name}'")
    if changed := mirror.show_versions(registry.record, registry.history(), versions):
        yield f"The pages of these versions now agree with the record: {', '.join(map(str, sorted(changed)))}."


def _mark_copies(registry: Registry) -> Iterator[str]:
    """MLflow's "Promote model" copies a version's tags and description, and so its approval."""
    client, name = registry.store.client, registry.study.name
    ours = {version.model_sha256: number for number, version in registry.history().versions.items()}
    for copy in registry.store.model_versions("tags.model_sha256 LIKE '%'"):
        original = ours.get(copy.tags["model_sha256"])
        if original and (copy.source or "").startswith("models:/") and copy.tags.get("status") != _A_COPY:
            for key in [key for key in copy.tags if key.startswith(("gate.", "approval", mirror.REFUSAL_TAG))]:
                client.delete_model_version_tag(copy.name, copy.version, key)
            client.update_model_version(
                copy.name,
                copy.version,
                f"**This is a copy of version {original} of {name}, made in MLflow.** No approval covers it, and "
                "creditglm does not score with it. To promote the original, move the alias champion to it.",
            )
            client.set_model_version_tag(copy.name, copy.version, "status", _A_COPY)
            yield f"Version {copy.version} of {copy.name} is marked as a copy of version {original}."
