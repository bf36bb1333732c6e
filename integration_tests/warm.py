"""Runs an installed command in a process of its own, forked from one that has already imported the CDK.

That import takes over a second, which is most of a short run. The command's script, arguments,
file descriptors and exit code are the real ones. Tests of pipes and signals start from cold.
"""

import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["airbyte_cdk", "pendulum", "pytest"])
_STREAMS = ("stdin", "stdout", "stderr")


def run(words, *, input, timeout, env, on_start=lambda process: None):
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in _STREAMS]
        paths[0].write_bytes(input)
        process = _FORKS.Process(target=_become, args=(list(map(str, words)), dict(env), paths))
        process.start()
        on_start(process)
        process.join(timeout)
        if process.exitcode is None:
            process.kill()
            raise subprocess.TimeoutExpired(words, timeout)
        return subprocess.CompletedProcess(words, process.exitcode, paths[1].read_bytes(), paths[2].read_bytes())


def _become(words, env, paths):
    for descriptor, path in enumerate(paths):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT if descriptor else os.O_RDONLY), descriptor)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    sys.argv = words
    runpy.run_path(words[0], run_name="__main__")
