"""Set-ups that are slow to build, such as a trained model, are built once for a whole run."""

import fcntl
import os
import shutil


class Shared:
    def __init__(self, base_temp):
        # Each xdist worker has its own base, inside that of the run.
        is_worker = "PYTEST_XDIST_WORKER" in os.environ
        self._root = (base_temp.parent if is_worker else base_temp) / "shared"
        self._root.mkdir(exist_ok=True)

    def folder(self, build, *arguments):
        """The folder that `build(folder, *arguments)` has filled. Read or copy it, no more."""
        name = "-".join(map(str, [build.__module__, build.__name__, *arguments]))
        folder, done = self._root / name, self._root / f"{name}.done"
        with (self._root / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not done.exists():
                shutil.rmtree(folder, ignore_errors=True)  # what a failed build has left
                folder.mkdir()
                build(folder, *arguments)
                done.touch()
        return folder
