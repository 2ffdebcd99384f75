"""Where values live between the steps of a run in one process."""

import dagster as dg

from creditglm.errors import MissingValueError


class RunMemory(dg.IOManager):
    """Values stay in their own run's memory: no run reads another's, and no borrower's row is left on disk."""

    def __init__(self) -> None:
        self._values: dict[object, object] = {}

    def handle_output(self, context: dg.OutputContext, obj: object) -> None:
        if context.has_asset_key:
            self._values[context.asset_key] = obj

    def load_input(self, context: dg.InputContext) -> object:
        if context.asset_key not in self._values:
            raise MissingValueError(context.asset_key.to_user_string())
        return self._values[context.asset_key]


@dg.io_manager(description=RunMemory.__doc__)
def run_memory() -> RunMemory:
    return RunMemory()
