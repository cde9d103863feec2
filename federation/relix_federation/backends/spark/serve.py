"""The program behind a `LocalServer`: python -m relix_federation.backends.spark.serve FOLDER MASTER [SETTING=VALUE …]

It writes the server's port into FOLDER, and serves until it is sent a line or its input ends, as that does however its
parent ends. It then removes FOLDER, which a parent that was killed cannot.
"""

from __future__ import annotations

import shutil
import sys
from pathlib import Path

from pyspark import SparkConf, SparkContext
from pyspark.java_gateway import launch_gateway

_ON_LOOPBACK = {
    "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
    "spark.connect.grpc.binding.address": "127.0.0.1",
    "spark.connect.grpc.binding.port": "0",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
}


def serve(folder: Path, master: str, settings: dict[str, str]) -> None:
    given = {**_ON_LOOPBACK, "spark.master": master, "spark.app.name": "relix", **settings}
    gateway = launch_gateway(SparkConf(loadDefaults=False).setAll(list(given.items())))
    try:
        SparkContext(gateway=gateway)
        service = getattr(gateway.jvm, "org.apache.spark.sql.connect.service.SparkConnectService$")
        port = getattr(service, "MODULE$").localPort()
        (folder / "port.new").write_text(str(port))
        (folder / "port.new").rename(folder / "port")
        sys.stdin.readline()
    finally:
        gateway.proc.stdin.close()
        gateway.proc.wait()
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    serve(Path(sys.argv[1]), sys.argv[2], dict(each.split("=", 1) for each in sys.argv[3:]))
