"""A verdict is about a picture, and not about a file name. A photo may move or be saved again, but not both."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from jshadow.errors import UserError
from jshadow.io.fingerprints import fingerprint
from jshadow.io.images import Photo, read_photo
from jshadow.io.outputs import file_digest

_MOST_CHANGED_BITS = 16  # Of a fingerprint's 256. Saving a photo again changes about 4, and another photo about 100.


class Identity(NamedTuple):
    """What a photo is recognised by."""

    digest: str  # Of its file.
    fingerprint: str = ""  # Of its pixels, if they have been seen.
    size: int | None = None
    stamp: str = ""  # While the file keeps this, it is not read again.

    @classmethod
    def of(cls, path: Path, photo: Photo | None = None) -> "Identity":
        """`photo` is that file's picture, at any size."""
        stamp, size = _stamp(path), path.stat().st_size
        return cls(file_digest(path), "" if photo is None else fingerprint(photo), size, stamp)

    def is_file(self, path: Path, digest: Callable[[Path], str] = file_digest) -> bool:
        """Whether that file has the very same bytes."""
        return self.size in (None, path.stat().st_size) and (self.stamp == _stamp(path) or self.digest == digest(path))

    def found_at(self, path: Path) -> "Identity":
        """The same picture in that file, which need not be read again the next time."""
        return self if self.stamp == _stamp(path) else Identity.of(path)._replace(fingerprint=self.fingerprint)

    def is_like(self, other: "Identity") -> bool:
        """Whether both are of one picture."""
        if self.digest == other.digest or not (self.fingerprint and other.fingerprint):
            return self.digest == other.digest
        return (int(self.fingerprint, 16) ^ int(other.fingerprint, 16)).bit_count() <= _MOST_CHANGED_BITS

    def is_picture(self, path: Path) -> bool:
        """Whether that file looks the same. One that cannot be decoded any more shows no other picture."""
        try:
            return self.is_like(Identity.of(path, read_photo(path)))
        except UserError:
            return True


def recognise(known: Sequence[tuple[str, Identity | None]], photos: Mapping[str, Path]) -> dict[int, str]:
    """The present name of each `known` photo that is among `photos`, by its index. Earlier ones have the first pick."""
    found: dict[int, str] = {}
    free, digest = dict(photos), cache(file_digest)

    def by_name(is_same: Callable[[Identity | None, Path], bool]) -> None:
        for index, (name, identity) in enumerate(known):
            if index not in found and name in free and is_same(identity, free[name]):
                found[index] = name
                del free[name]

    by_name(lambda identity, path: identity is not None and identity.is_file(path, digest))

    moved = {index: identity for index, (_, identity) in enumerate(known) if identity and index not in found}
    sizes, copies = {identity.size for identity in moved.values()}, defaultdict(list)
    for name, path in free.items() if moved else ():
        if None in sizes or path.stat().st_size in sizes:
            copies[digest(path)].append(name)
    for index, identity in moved.items():
        if names := copies[identity.digest]:
            stem = PurePosixPath(known[index][0]).name
            found[index] = next((name for name in names if PurePosixPath(name).name == stem), names[0])
            names.remove(found[index])
            del free[found[index]]

    by_name(lambda identity, path: identity is None or identity.is_picture(path))
    return found


def _stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_ino} {status.st_mtime_ns}"
