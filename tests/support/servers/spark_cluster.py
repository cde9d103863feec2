"""A throwaway standalone Spark cluster on loopback: a master, two workers, and a Connect server that drives them."""

import os
import re
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib.util import find_spec
from itertools import count
from pathlib import Path

from relix_federation.backends.spark.local_server import LocalServer
from tests.support.servers.postgres import free_port

WORKERS = 2
SMALL_JVM = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC"
_PATIENCE = 300  # seconds


def wait_until(is_done, what):
    deadline = time.monotonic() + _PATIENCE
    while not (found := is_done()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited in vain for {what}")
        time.sleep(0.02)
    return found


class Daemon:
    """A master or a worker. It leads a process group of its own, which its executors are in."""

    def __init__(self, role, folder, *arguments):
        folder.mkdir()
        self.folder = folder
        home = Path(find_spec("pyspark").origin).parent
        environment = {
            "SPARK_HOME": str(home),
            "SPARK_SCALA_VERSION": "2.13",
            "SPARK_LOCAL_IP": "127.0.0.1",  # also for its status page, which cannot be turned off
            "SPARK_LOCAL_DIRS": str(folder),
            "SPARK_DAEMON_JAVA_OPTS": SMALL_JVM,
            "PYSPARK_PYTHON": sys.executable,
        }
        command = [home / "bin/spark-class", f"org.apache.spark.deploy.{role.lower()}.{role}"]
        command += ["--host", "127.0.0.1", "--webui-port", "0", "--properties-file", folder.parent / "settings"]
        with (folder / "log").open("wb") as log:
            self._process = subprocess.Popen(
                [*command, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=folder,
                env=os.environ | environment,
                start_new_session=True,
            )

    def wait_for(self, pattern):
        def is_logged():
            if self._process.poll() is not None:
                raise RuntimeError(f"a Spark daemon ended:\n{(self.folder / 'log').read_text()}")
            return re.search(pattern, self._logs())

        wait_until(is_logged, f"'{pattern}' in the logs of {self.folder}")

    def tasks_started(self):
        return self._logs().count("Running task")

    def _logs(self):
        return "".join(
            each.read_text(errors="replace") for each in [self.folder / "log", *self.folder.glob("*/*/stderr")]
        )

    def kill(self):
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()


class Cluster:
    def __init__(self, folder, settings, cleanup):
        self._folder, self._cleanup, self._numbers = folder, cleanup, count(1)
        shared = {
            "spark.authenticate": "true",
            "spark.authenticate.secret": secrets.token_hex(16),
            "spark.master.rest.enabled": "false",
            "spark.ui.killEnabled": "false",
            "spark.deploy.maxExecutorRetries": "-1",
        }
        (folder / "settings").write_text("".join(f"{name} {value}\n" for name, value in shared.items()))
        port = free_port()
        self._master, self.workers = f"spark://127.0.0.1:{port}", []
        self._start("Master", "--port", str(port)).wait_for("elected leader")
        driver = {
            "spark.executor.extraJavaOptions": SMALL_JVM,
            "spark.locality.wait": "0",
            # A common choice, with which a task's files are visible before its job has succeeded.
            "spark.hadoop.mapreduce.fileoutputcommitter.algorithm.version": "2",
        }
        server = cleanup.enter_context(closing(LocalServer(self._master, settings | shared | driver)))
        self.restore_workers()
        self.url = server.url()

    def restore_workers(self):
        """Starts the workers that are missing, and waits until each has an executor."""
        while len(self.workers) < WORKERS:
            self.workers.append(
                self._start("Worker", "--cores", "1", "--memory", "1g", "--work-dir", ".", self._master)
            )
        for worker in self.workers:
            worker.wait_for("Starting executor ID")

    def kill_worker(self):
        """Kills a worker with its executor, as the loss of a machine would."""
        self.workers.pop(0).kill()

    def _start(self, role, *arguments):
        daemon = Daemon(role, self._folder / f"{role.lower()}-{next(self._numbers)}", *arguments)
        self._cleanup.callback(daemon.kill)
        return daemon


@contextmanager
def running_cluster(settings):
    """A cluster that lives as long as the block. `settings` are its driver's."""
    with tempfile.TemporaryDirectory(prefix="relix-cluster-") as folder, ExitStack() as cleanup:
        yield Cluster(Path(folder), settings, cleanup)
