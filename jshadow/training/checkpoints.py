"""The latest training state of one stage, kept with Orbax. It restores onto any number of devices."""

import shutil
from pathlib import Path
from typing import TypeVar

import jax
import orbax.checkpoint as ocp

from jshadow.errors import UserError

State = TypeVar("State")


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
            self._manager.save(step, args=ocp.args.PyTreeSave(leaves))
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
        except Exception as error:  # Orbax and TensorStore report damage with many types, `Exception` too.
            raise UserError(
                f"{self.folder / str(step)}: the checkpoint is damaged. Delete it to start this stage again."
            ) from error
        return step, jax.tree.unflatten(structure, restored)
