"""The latest training state of one stage, kept with Orbax. It restores onto any number of devices."""

import shutil
import zlib
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import jax
import numpy as np
import orbax.checkpoint as ocp

from jshadow.errors import UserError
from jshadow.models.saved import FLAX_AXES, to_flax_axes

State = TypeVar("State")

_CHECKSUM = "crc32"  # TensorStore checks its index, but not the arrays.


class Checkpoints:
    """Those of one stage, in a folder of its name."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def _manager(self) -> ocp.CheckpointManager:
        # Saving blocks, as the next step reuses the state's memory. Weights hardly compress.
        options = ocp.CheckpointManagerOptions(
            max_to_keep=1, enable_async_checkpointing=False, cleanup_tmp_directories=True
        )
        handler = ocp.PyTreeCheckpointHandler(use_compression=False)
        return ocp.CheckpointManager(self.folder.absolute(), options=options, item_handlers=handler)

    def save(self, step: int, state: object) -> None:
        """The previous checkpoint is removed only once this one is complete."""
        manager, leaves = self._manager, jax.tree.leaves(state)
        needed = sum(leaf.nbytes for leaf in leaves)
        failure = UserError(
            f"{self.folder}: cannot write a checkpoint of {needed / 1e6:.0f} MB. "
            "Free some space, and run the command again."
        )
        if shutil.disk_usage(self.folder).free < needed:  # Orbax would log a traceback for each array.
            raise failure
        try:
            metadata = {_CHECKSUM: _checksum([np.asarray(leaf.addressable_data(0)) for leaf in leaves]), **FLAX_AXES}
            manager.save(step, args=ocp.args.PyTreeSave(leaves), custom_metadata=metadata)
        except (OSError, ValueError) as error:
            raise failure from error

    def restore(self, fresh: State) -> tuple[int, State]:
        """The number of steps done and the state after them, placed as `fresh` is; or 0 and `fresh`."""
        step = self._manager.latest_step()
        if step is None:
            return 0, fresh
        leaves, structure = jax.tree.flatten(fresh)
        on_the_host = [ocp.RestoreArgs(restore_type=np.ndarray)] * len(leaves)
        try:
            stored = self._manager.restore(step, args=ocp.args.PyTreeRestore(leaves, on_the_host))
            metadata = self._manager.metadata(step).custom_metadata or {}
            if _CHECKSUM in metadata:
                is_whole = metadata[_CHECKSUM] == _checksum(stored)
            else:
                is_whole = all(np.isfinite(array).all() for array in stored)
            arrays = [to_flax_axes(np.asarray(array), self.folder.name, metadata) for array in stored]
            if not is_whole or [array.shape for array in arrays] != [leaf.shape for leaf in leaves]:
                raise ValueError("its arrays have changed")
        except Exception as error:  # Orbax and TensorStore report damage with many types, `Exception` too.
            raise UserError(
                f"{self.folder / str(step)}: the checkpoint is damaged. Delete it to start this stage again."
            ) from error
        pairs = zip(leaves, arrays, strict=True)
        placed = [jax.make_array_from_process_local_data(leaf.sharding, array) for leaf, array in pairs]
        return step, jax.tree.unflatten(structure, placed)

    def delete(self) -> None:
        """The checkpoints, and their folders unless a person has put something there."""
        for step in list(self._manager.all_steps()):
            self._manager.delete(step)
        with suppress(OSError):
            self.folder.rmdir()
            self.folder.parent.rmdir()


def _checksum(arrays: list[np.ndarray]) -> int:
    checksum = 0
    for array in arrays:
        checksum = zlib.crc32(np.ravel(array).view(np.uint8).data, checksum)
    return checksum
