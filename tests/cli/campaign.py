"""Drives opdrift fuzz by what it has found, never by the clock."""

import json
import signal
import subprocess
import time
from pathlib import Path

from support import BIN, environment, replay

# Only so that a broken build fails instead of hanging.
PATIENCE = 600
FUZZ = "fuzz", "--time=0", "--jobs=2", "--seed=1"


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


def processes_of(out):
    """The ids of the live processes whose command line names this folder, with that line."""
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            command = (entry / "cmdline").read_bytes().decode(errors="replace")
        except OSError:
            continue
        if f"={out}\0" in command:
            found[int(entry.name)] = command
    return found


class Campaign:
    def __init__(
        self, out, *arguments, command=FUZZ, plant=None, cuda=False, variables=None, **options
    ):
        self.out = out
        self.process = subprocess.Popen(
            [BIN / "opdrift", *command, f"--out={out}", *arguments],
            env={**environment(plant, cuda), **(variables or {})},
            text=True,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options},
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def summary(self):
        path = self.out / "summary.json"
        return json.loads(path.read_text()) if path.exists() else {"programs": 0, "findings": []}

    def new(self):
        return sorted(f["signature"] for f in self.summary()["findings"] if not f["known"])

    def workers(self):
        return [pid for pid, command in processes_of(self.out).items() if "--worker=" in command]

    def wait_for(self, condition):
        def holds():
            assert self.process.poll() is None, self.process.communicate()
            return condition()

        return wait_until(holds)

    def finish(self, findings=0, programs=0):
        """Presses Ctrl-C once that much has been seen, and returns the status and the output."""
        self.wait_for(
            lambda: (
                self.workers()
                and len(self.new()) >= findings
                and self.summary()["programs"] >= programs
            )
        )
        self.process.send_signal(signal.SIGINT)
        out, err = self.process.communicate()
        return self.process.returncode, out, err


def triaged(tmp_path, programs, *flags, plant=None):
    """A campaign in tmp_path/out that has met the findings of these programs, in this order."""
    pending = tmp_path / "out/work/inbox/1.json"
    pending.parent.mkdir(parents=True)
    for lines in programs:
        (tmp_path / "p.ops").write_text("\n".join(["opdrift 2", *lines, "end\n"]))
        (seen,) = replay(tmp_path / "p.ops", *flags, plant=plant)
        pending.write_text(json.dumps({"program": seen["program"], "finding": seen["findings"][0]}))
        with Campaign(tmp_path / "out", "--ops=relu", *flags, plant=plant) as campaign:
            campaign.wait_for(lambda: not pending.exists())
            campaign.finish()
    return campaign
