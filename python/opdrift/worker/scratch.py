"""A worker's scratch folder."""

import fcntl
import glob
import os
import shutil
import tempfile

FOLDER_PREFIX = "opdrift-worker-"


def claim_folder() -> str:
    """Workers are often killed, so each clears away those that nobody holds."""
    for old in glob.glob(os.path.join(glob.escape(tempfile.gettempdir()), FOLDER_PREFIX + "*")):
        try:
            with open(os.path.join(old, "held")) as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(old)
        except OSError:
            continue
    folder = tempfile.mkdtemp(prefix=FOLDER_PREFIX)
    draft = os.path.join(folder, "draft")
    fcntl.flock(os.open(draft, os.O_CREAT), fcntl.LOCK_EX)
    os.rename(draft, os.path.join(folder, "held"))
    return folder
