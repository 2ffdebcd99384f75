"""How the ids of a batch moved between grades, from one showing to the next."""

import numpy as np

from creditglm.data.repeats import Keyed, by_shares
from creditglm.parts import Parts


def moves_by_period(showings: Parts[Keyed], periods: int, grades: int) -> np.ndarray:
    """From each row's id hash, period and grade: by period, how many went from each grade to each.

    Of an id's rows in one period, the last counts.
    """
    moves = np.zeros(periods * grades**2, dtype=np.int64)
    for [(ids, period, grade)] in by_shares(showings):
        order = np.lexsort([period, ids])
        ids, period, grade = ids[order], period[order].astype(np.intp), grade[order].astype(np.intp)
        is_last = np.append((ids[1:] != ids[:-1]) | (period[1:] != period[:-1]), True)[: len(ids)]
        ids, period, grade = ids[is_last], period[is_last], grade[is_last]
        again = np.flatnonzero(ids[1:] == ids[:-1]) + 1
        moves += np.bincount((period[again] * grades + grade[again - 1]) * grades + grade[again], minlength=len(moves))
    return moves.reshape(periods, grades, grades)
