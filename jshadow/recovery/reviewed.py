"""Masks that a person has accepted or corrected take the place of the given ones, and are trusted."""

from collections.abc import Sequence, Set
from dataclasses import replace

from jshadow.data.decisions import read_decisions
from jshadow.data.recovered import MASKS, mask_path, recovery_around, written_convention
from jshadow.datasets.examples import Example
from jshadow.errors import UserError, note
from jshadow.io.output_folder import OutputFolder, State
from jshadow.parallel import thread_map


def find_reviewed(
    examples: Sequence[Example], outputs: OutputFolder, reviewed: Set[str], ignore_value: str | None
) -> dict[str, Example]:
    """By name, the examples whose mask in the output is `reviewed` or was edited by other means, with that mask."""

    def find(example: Example) -> Example | None:
        path = mask_path(outputs.folder, example.name)
        state = outputs.state(path)
        is_reviewed = example.name in reviewed and state is not State.FREE
        if not (is_reviewed or (state is State.EDITED and not outputs.overwrite)):
            return None
        try:
            found = replace(example, mask=path, encoding=written_convention(path, ignore_value), annotation=None)
            found.read_all()
        except UserError as error:
            note(f"{error} It is kept, but cannot teach the other masks.")
            return None
        return found

    return {example.name: example for example in thread_map(find, examples) if example}


def reviewed_at_source(examples: Sequence[Example]) -> frozenset[str]:
    """If the given masks are themselves the output of `recover` or `review`, those that a person has reviewed."""
    mask = next((example.mask for example in examples if example.mask), None)
    sources = [recovery_around(folder) for folder in (mask.parents if mask else ()) if folder.name == MASKS]
    return frozenset().union(*(read_decisions(source.folder).reviewed for source in sources if source))
