"""Runs scripts in processes of their own, for what reads the environment or may crash."""

import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

_FOLDER = Path(__file__).parent
_IMPORTS = "import os, sys\nimport numpy as np\nimport serrate as sr\n"


def start(folder, source, *args, **variables):
    script = folder / "script.py"
    script.write_text(_IMPORTS + dedent(source))
    path = [str(_FOLDER), str(_FOLDER.parent), *filter(None, [os.environ.get("PYTHONPATH")])]
    env = {**os.environ, **variables, "PYTHONPATH": os.pathsep.join(path)}
    command = [sys.executable, "-B", "-X", "faulthandler", script, *args]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, env=env, stdout=pipe, stderr=pipe, text=True)


def finish(child):
    try:
        out, err = child.communicate(timeout=240)
    finally:
        child.kill()
    return subprocess.CompletedProcess(child.args, child.returncode, out, err)


def output(folder, source, *args, **variables):
    """What the script prints. It must succeed."""
    done = finish(start(folder, source, *args, **variables))
    assert done.returncode == 0, f"status {done.returncode}\n{done.stdout[-500:]}\n{done.stderr}"
    return done.stdout
