"""The latest training state of one stage, kept with Orbax. It restores onto any number of devices."""

import shutil
import zlib
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import jax
import numpy as np
import orbax.checkpoint as ocp

from jshadow.errors import UserError

State = TypeVar("State")

_CHECKSUM = "crc32"  # TensorStore checks its index, but not the arrays.


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # Saving blocks, as the next step reuses the state's memory. Weights hardly compress.
        options = ocp.CheckpointManagerOptions(
            max_to_keep=1, enable_async_checkpointing=False, cleanup_tmp_directories=True
        )
        handler = ocp.PyTreeCheckpointHandler(use_compression=False)
        self._manager = ocp.CheckpointManager(folder.absolute(), options=options, item_handlers=handler)

    def save(self, step: int, state: object) -> None:
        """The previous checkpoint is removed only once this one is complete."""
        leaves = jax.tree.leaves(state)
        needed = sum(leaf.nbytes for leaf in leaves)
        failure = UserError(
            f"{self.folder}: cannot write a checkpoint of {needed / 1e6:.0f} MB. "
            "Free some space, and run the command again."
        )
        if shutil.disk_usage(self.folder).free < needed:  # Orbax would log a traceback for each array.
            raise failure
        try:
            self._manager.save(step, args=ocp.args.PyTreeSave(leaves), custom_metadata={_CHECKSUM: _checksum(leaves)})
        except (OSError, ValueError) as error:
            raise failure from error

    def restore(self, fresh: State) -> tuple[int, State]:
        """The number of steps done and the state after them, placed as `fresh` is; or 0 and `fresh`."""
        step = self._manager.latest_step()
        if step is None:
            return 0, fresh
        leaves, structure = jax.tree.flatten(fresh)
        placement = ocp.checkpoint_utils.construct_restore_args(leaves)
        try:
            restored = self._manager.restore(step, args=ocp.args.PyTreeRestore(leaves, placement))
            stored = (self._manager.metadata(step).custom_metadata or {}).get(_CHECKSUM)
            is_whole = (
                all(np.isfinite(_on_host(leaf)).all() for leaf in restored)
                if stored is None
                else stored == _checksum(restored)
            )
            if not is_whole:
                raise ValueError("its arrays have changed")
        except Exception as error:  # Orbax and TensorStore report damage with many types, `Exception` too.
            raise UserError(
                f"{self.folder / str(step)}: the checkpoint is damaged. Delete it to start this stage again."
            ) from error
        return step, jax.tree.unflatten(structure, restored)

    def delete(self) -> None:
        """The checkpoints, and their folders unless a person has put something there."""
        for step in list(self._manager.all_steps()):
            self._manager.delete(step)
        with suppress(OSError):
            self.folder.rmdir()
            self.folder.parent.rmdir()


def _on_host(leaf: jax.Array) -> np.ndarray:
    return np.asarray(leaf.addressable_data(0))  # The state is replicated.


def _checksum(leaves: list[jax.Array]) -> int:
    checksum = 0
    for leaf in leaves:
        checksum = zlib.crc32(_on_host(leaf).ravel().view(np.uint8).data, checksum)
    return checksum
