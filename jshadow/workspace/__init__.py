"""The folder that `recover` and `review` write. It alone knows each photo's verdict, and which mask follows from that.

`manifest` is what is stored, `folder` answers for it, `regrouping` follows photos that move, and `lists` applies a
person's lists of names.
"""

from jshadow.workspace.folder import Workspace
from jshadow.workspace.manifest import ManifestEntry, Verdict

__all__ = ["ManifestEntry", "Verdict", "Workspace"]
