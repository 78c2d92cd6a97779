"""The replay store: a ring of steps, kept as an append-only log of segment files."""

import bisect
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ginrl.errors import Damaged
from ginrl.replay.segment import Codec, Segment

SEGMENT_BYTES = 4 << 20  # Also bounds the unsealed tail, which every checkpoint holds.
MIN_SEGMENT_STEPS = 256
# The newest segments are mapped. Mapped pages count as resident and each mapping holds a
# descriptor, so older segments are read with plain reads.
MAPPED_BYTES = 128 << 20
MAPPED_FILES = 64
CHUNK_BYTES = 256 << 10
FRAME_CHUNK_ROWS = 16  # Neighbouring frames are nearly equal, but a read decodes a whole chunk.
RAW_CHUNK_ROWS = 64

Column = tuple[str, DTypeLike, tuple[int, ...]]  # Its name, and one step's dtype and shape.


class ReplayStore:
    """Holds the last `capacity` steps, each observation once and in its own dtype.

    Several environments write in lockstep, each to its own stream. A step's id is
    `time * num_streams + stream`, which is the number of steps added before it.

    Attributes:
        row: the structured dtype of one step. `observation` is what was acted on; `reward`,
            `terminated` and `truncated` are what followed. Any `extra_columns` come last.
        added: the steps added over the store's lifetime.
    """

    def __init__(
        self,
        directory: str | Path,
        *,
        capacity: int,
        observation_shape: tuple[int, ...],
        observation_dtype: DTypeLike,
        action_shape: tuple[int, ...] = (),
        action_dtype: DTypeLike = np.int32,
        num_streams: int = 1,
        extra_columns: Sequence[Column] = (),
        frame_chunk_steps: int = FRAME_CHUNK_ROWS,
    ) -> None:
        if not 1 <= num_streams <= capacity:
            raise ValueError(f"a capacity of {capacity} cannot hold {num_streams} streams")
        self.directory = Path(directory)
        self.capacity = capacity
        self.num_streams = num_streams
        self.added = 0
        self.row = np.dtype(
            [
                ("observation", observation_dtype, observation_shape),
                ("action", action_dtype, action_shape),
                ("reward", np.float32),
                ("terminated", np.bool_),
                ("truncated", np.bool_),
                *extra_columns,
            ]
        )
        is_image = len(observation_shape) > 1 and np.dtype(observation_dtype).itemsize == 1
        self._codec = Codec(compress=is_image or self.row.itemsize > 4096)
        most = frame_chunk_steps if self._codec.compress else RAW_CHUNK_ROWS
        self._chunk_rows = min(most, max(1, CHUNK_BYTES // self.row.itemsize))
        self._open_chunk = np.zeros((num_streams, self._chunk_rows), self.row)
        self._columns = [self._open_chunk[name] for name in self.row.names or ()]
        self._segments = [Segment(0)]
        self._starts = [0]

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    @property
    def oldest(self) -> int:
        """The id of the oldest step in the ring."""
        return self.added - len(self)

    @property
    def compressed(self) -> bool:
        return self._codec.compress

    @property
    def stored_bytes(self) -> int:
        """The size of the segments that the ring still needs."""
        return sum(segment.size for segment in self._segments)

    def add(
        self,
        observation: ArrayLike,
        action: ArrayLike,
        reward: ArrayLike,
        terminated: ArrayLike,
        truncated: ArrayLike,
        next_observation: ArrayLike,
        *extras: ArrayLike,
    ) -> None:
        """Appends one step to each stream. Every argument has a leading axis of `num_streams`.

        `next_observation` is kept only for a truncated episode, which bootstraps from it.
        `extras` are the values of the extra columns, in their order.
        """
        position = self.added // self.num_streams % self._chunk_rows
        values = (observation, action, reward, terminated, truncated, *extras)
        for column, value in zip(self._columns, values, strict=True):
            column[:, position] = value
        for stream in np.asarray(truncated).nonzero()[0].tolist():
            final = np.asarray(np.asarray(next_observation)[stream], self.row["observation"].base)
            self._segments[-1].append_final(
                self.added + stream, self._codec.encode(final.tobytes())
            )
        self.added += self.num_streams
        if position == self._chunk_rows - 1:
            self._close_chunk()

    def windows(self, first: np.ndarray, length: int) -> np.ndarray:
        """Returns rows [B, length]: from each id in `first` on, consecutive steps of its stream."""
        streams, chunk_rows, row_bytes = self.num_streams, self._chunk_rows, self.row.itemsize
        ids = first.tolist()
        if ids and (min(ids) < self.oldest or max(ids) + (length - 1) * streams >= self.added):
            raise IndexError(f"the ring holds the steps from {self.oldest} to {self.added - 1}")
        open_from = self.added // streams // chunk_rows * chunk_rows
        open_rows = self._open_chunk.view(np.uint8).reshape(streams, -1)
        rows = np.empty((len(ids), length), self.row)
        out, filled = rows.view(np.uint8).reshape(-1).data, 0
        for step in ids:
            time, stream = divmod(step, streams)
            end = time + length
            while time < end:
                skip = time % chunk_rows
                count = min(chunk_rows - skip, end - time)
                skip, size = skip * row_bytes, count * row_bytes
                if time >= open_from:
                    out[filled : filled + size] = open_rows[stream, skip : skip + size].data
                else:
                    out[filled : filled + size] = self._read(time, stream, skip, size)
                time += count
                filled += size
        return rows

    def final_observation(self, step: int) -> np.ndarray:
        """Returns the observation that followed the truncated step with this id."""
        segment = self._segment_at(step // self.num_streams)
        data = segment.final(step)
        column = self.row["observation"]
        data = self._decode(segment, data) if self.compressed else data
        return np.frombuffer(data, column.base).reshape(column.shape)

    def bytes_per_step(self, observations: np.ndarray) -> float:
        """Returns what a step would take on disk, judged from some consecutive observations."""
        rows = np.zeros(len(observations), self.row)
        rows["observation"] = observations
        chunks = np.split(rows, range(self._chunk_rows, len(rows), self._chunk_rows))
        return sum(len(self._codec.encode(chunk.tobytes())) + 16 for chunk in chunks) / len(rows)

    def state_dict(self) -> dict[str, Any]:
        """Returns the ring's position: the paths of its files, and what is not in one yet.

        From now on the store leaves those files in place, and deleting them is up to the caller.
        """
        filled = self.added // self.num_streams % self._chunk_rows
        return {
            "added": self.added,
            "segments": [segment.state_dict() for segment in self._segments],
            "open_chunk": self._open_chunk[:, :filled].tobytes(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Returns to a saved position. Raises Damaged, and changes nothing, if a file is bad."""
        segments = [Segment.restore(**segment) for segment in state["segments"]]
        self.close()
        self.added, self._segments = state["added"], segments
        rows = np.frombuffer(state["open_chunk"], self.row).reshape(self.num_streams, -1)
        self._open_chunk[:, : rows.shape[1]] = rows
        self._reindex()

    def close(self) -> None:
        """Lets go of every mapping and descriptor. Reads still work, more slowly."""
        for segment in self._segments:
            segment.set_mapped(False)

    def _close_chunk(self) -> None:
        tail = self._segments[-1]
        for rows in self._open_chunk:
            tail.append_block(self._codec.encode(rows.tobytes()))
        steps = self.added - tail.start * self.num_streams
        if tail.size < SEGMENT_BYTES and steps < max(self.capacity // 16, MIN_SEGMENT_STEPS):
            return
        tail.seal(self.directory)
        self._segments.append(Segment(self.added // self.num_streams))
        while self._segments[1].start * self.num_streams <= self.oldest:
            evicted = self._segments.pop(0)
            evicted.set_mapped(False)  # Windows cannot delete a mapped file.
            if evicted.path and not evicted.pinned:
                evicted.path.unlink(missing_ok=True)
        self._reindex()

    def _reindex(self) -> None:
        self._starts = [segment.start for segment in self._segments]
        total = 0
        for count, segment in enumerate(reversed(self._segments[:-1])):
            total += segment.size
            segment.set_mapped(count < MAPPED_FILES and total <= MAPPED_BYTES)

    def _segment_at(self, time: int) -> Segment:
        return self._segments[bisect.bisect_right(self._starts, time) - 1]

    def _read(self, time: int, stream: int, skip: int, size: int) -> bytes | memoryview:
        """Returns `size` bytes, after the first `skip`, of the block that holds this time."""
        segment = self._segment_at(time)
        index = (time - segment.start) // self._chunk_rows * self.num_streams + stream
        if self._codec.compress:
            return memoryview(self._decode(segment, segment.block(index)))[skip : skip + size]
        return segment.block(index, skip, size)

    def _decode(self, segment: Segment, block: bytes) -> bytes:
        try:
            return self._codec.decode(block)
        except ValueError as error:
            raise Damaged(segment.path or self.directory, str(error)) from None
