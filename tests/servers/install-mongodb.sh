#!/bin/sh
# Installs conda-forge's MongoDB in the user's cache, where the tests and demos look for it. For Linux.
set -eu

prefix="${XDG_CACHE_HOME:-$HOME/.cache}/relix/mongodb"

need() {
    command -v "$1" >/dev/null || { echo "$0: $1 is missing: $2" >&2; exit 1; }
}

if [ "$(uname -m)" = x86_64 ]; then
    set --
else
    # The package is built for x86-64 only, so elsewhere it is emulated, with a C library of its own.
    need qemu-x86_64 "install your system's qemu-user package"
    export CONDA_OVERRIDE_GLIBC=2.28
    set -- --platform linux-64 sysroot_linux-64=2.28
fi

if [ ! -x "$prefix/bin/mongod" ]; then
    need micromamba "see https://mamba.readthedocs.io"
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "$@" mongodb=7.0
fi
echo "MongoDB is in $prefix"
