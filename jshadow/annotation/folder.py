"""Annotate a folder of photos from a folder of strokes."""

from pathlib import Path

from jshadow.annotation.segment import grow_strokes
from jshadow.data.images import read_photo
from jshadow.data.masks import write_mask
from jshadow.data.outputs import Ledger, lock_folder, refuse_overwriting
from jshadow.data.pairing import Pair, pair_folders
from jshadow.data.strokes import read_strokes
from jshadow.errors import UserError, raise_together
from jshadow.parallel import Tracker, thread_map, untracked


def annotate_folder(images: Path, strokes: Path, out: Path, track: Tracker = untracked) -> int:
    """Write `out/<stem>.png` for each photo that has strokes, and return how many."""
    pairs, problems = pair_folders(images, strokes, "stroke image", every_first=False)
    targets = [out / f"{pair.name}.png" for pair in pairs]
    refuse_overwriting([out], [path for pair in pairs for path in pair[1:]])
    ledger = Ledger(out / ".annotated")
    problems += [
        f"{path}: exists, and was edited or not made from strokes. Move it, or choose another output."
        for path in targets
        if path.exists() and not ledger.is_untouched(path)
    ]

    def check(pair: Pair) -> str | None:
        try:
            read_strokes(pair.second, read_photo(pair.first))
        except UserError as error:
            return str(error)
        return None

    def annotate(index: int) -> None:
        photo = read_photo(pairs[index].first)
        mask = grow_strokes(photo, *read_strokes(pairs[index].second, photo))
        with ledger.recording(targets[index]) as partial:
            write_mask(partial, mask)

    raise_together(problems + list(filter(None, track(thread_map(check, pairs), "Checking files", len(pairs)))))
    with lock_folder(out):
        return len(list(track(thread_map(annotate, range(len(pairs))), "Growing strokes", len(pairs))))
