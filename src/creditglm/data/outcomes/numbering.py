"""Number the different ids or values of a history from zero, so that facts about each can be kept in plain arrays."""

import numpy as np
import pyarrow as pa

from creditglm.arrays import Integers, Keys
from creditglm.data.tables.text import as_text
from creditglm.solver.kernels import compiled, read_only

NO_ID = np.uint64(2**63)  # the key of a blank
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # multiplying by it spreads neighbouring keys evenly
_BITS_OF_NEIGHBOURS = np.uint64(16)
_FNV_OFFSET, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
_SPACE, _MINUS, _POINT, _ZERO, _NINE = b" -.09"


def keys_of(ids: pa.ChunkedArray) -> Integers:
    """Return a key for each id. It is the same for 123, "123", "00123" and "123.0", as files differ in that."""
    if ids.type in (pa.int32(), pa.int64()) and not ids.null_count:  # they need not even be copied
        return ids.to_numpy()
    if pa.types.is_integer(ids.type):
        return ids.cast(pa.int64(), safe=False).fill_null(-(2**63)).to_numpy()
    texts = ids if ids.type in (pa.string(), pa.large_string()) else as_text(ids)
    chunks = (texts.fill_null("") if texts.null_count else texts).chunks
    return np.concatenate([np.empty(0, np.int64), *(_keys_of_chunk(chunk) for chunk in chunks if len(chunk))])


def _keys_of_chunk(texts: pa.Array) -> Integers:
    _, offsets, content = texts.buffers()
    ends = np.frombuffer(offsets, np.int32 if texts.type == pa.string() else np.int64, len(texts) + 1 + texts.offset)
    return _keys_of_texts(*read_only(np.frombuffer(content or b"", np.uint8), ends[texts.offset :])).view(np.int64)


class Numbering:
    """A hash table from keys to numbers. Unlike `pandas.factorize`, it takes its keys a batch at a time."""

    def __init__(self) -> None:
        self.count = 0
        self._slots = np.zeros((1024, 2), np.uint64)  # a key, and its number plus one; zero marks a free slot

    def add(self, keys: Integers) -> Integers:
        """Return the number of each key, and give a key that is new the next number. A blank gets -1."""
        numbers, done = np.empty(len(keys), np.int32), 0
        while done < len(keys):
            if 2 * self.count >= len(self._slots):
                known, self._slots = self.keys(), np.zeros((2 * len(self._slots), 2), np.uint64)
                _look_up(self._slots, *read_only(known), np.empty(len(known), np.int32), 0, True)
            self.count, more = _look_up(self._slots, *read_only(keys[done:]), numbers[done:], self.count, True)
            done += more
        return numbers

    def find(self, keys: Integers) -> Integers:
        """Return the number of each key, or -1 for a key that was never added."""
        numbers = np.empty(len(keys), np.int32)
        _look_up(self._slots, *read_only(keys), numbers, self.count, False)
        return numbers

    def keys(self) -> Integers:
        """Return the keys in the order of their numbers."""
        keys = np.empty(self.count + 1, np.uint64)
        keys[self._slots[:, 1].view(np.int64)] = self._slots[:, 0]
        return keys[1:].view(np.int64)


@compiled
def _look_up(slots: Keys, keys: Integers, numbers: Integers, count: int, adds: bool) -> tuple[int, int]:
    """Write each key's number into `numbers`, and stop early if the table becomes half full and must grow.

    Return the new count of different keys, and the number of rows that were done.
    """
    last_slot, shift = len(slots) - 1, np.uint64(64 - round(np.log2(len(slots))))
    previous, number = NO_ID, -1
    for row in range(len(keys)):
        key = np.uint64(np.int64(keys[row]))
        if key == NO_ID:
            number = -1
        elif key != previous:
            # Ids often count up. Neighbours get neighbouring slots, which saves most trips to main memory.
            scrambled = ((key >> _BITS_OF_NEIGHBOURS) + np.uint64(1)) * _GOLDEN_RATIO
            slot = np.int64((scrambled >> shift) + key) & last_slot
            while slots[slot, 1] != 0 and slots[slot, 0] != key:
                slot = (slot + (np.int64(scrambled >> np.uint64(20)) | 1)) & last_slot  # an odd step reaches every slot
            if adds and slots[slot, 1] == 0:
                if 2 * count >= len(slots):
                    return count, row
                count += 1
                slots[slot, 0] = key
                slots[slot, 1] = count
            number = int(np.int64(slots[slot, 1])) - 1
        previous = key
        numbers[row] = number
    return count, len(keys)


@compiled
def _keys_of_texts(content: Integers, offsets: Integers) -> Keys:
    """Return the value of each text that is a whole number, and the FNV-1a hash of any other."""
    keys = np.full(len(offsets) - 1, NO_ID)
    for row in range(len(keys)):
        start, end = offsets[row], offsets[row + 1]
        while start < end and content[start] <= _SPACE:
            start += 1
        while start < end and content[end - 1] <= _SPACE:
            end -= 1
        if start == end:
            continue
        is_negative = content[start] == _MINUS
        place, value = start + is_negative, np.uint64(0)
        while place < end and _ZERO <= content[place] <= _NINE:
            value = value * np.uint64(10) + np.uint64(content[place] - _ZERO)
            place += 1
        if place == end or (place == end - 2 and content[place] == _POINT and content[end - 1] == _ZERO):
            keys[row] = np.uint64(0) - value if is_negative else value
            continue
        value = _FNV_OFFSET
        for place in range(start, end):
            value = (value ^ np.uint64(content[place])) * _FNV_PRIME
        keys[row] = value
    return keys
