#!/bin/sh
# Installs servers from conda-forge where the tests and demos look for them. For Linux.
#   tests/support/servers/install.sh mongodb mysql-8.4 mysql-8.0 mysql-9 postgres-18
set -eu

# Postgres does not run as root, and its user cannot read root's home.
[ "$(id -u)" = 0 ] && cache=/var/cache || cache="${XDG_CACHE_HOME:-$HOME/.cache}"

need() {
    command -v "$1" >/dev/null || { echo "$0: $1 is missing: $2" >&2; exit 1; }
}

platform=""
if [ "$(uname -m)" != x86_64 ]; then
    # The packages are built for x86-64 only, so elsewhere they are emulated, with a C library of their own.
    need qemu-x86_64 "install your system's qemu-user package"
    export CONDA_OVERRIDE_GLIBC=2.28
    platform="--platform linux-64 sysroot_linux-64=2.28"
fi

for server in "$@"; do
    case "$server" in
        mongodb) package=mongodb=7.0 program=mongod ;;
        mysql-8.0) package=mysql-server=8.0.33 program=mysqld ;;
        mysql-8.4) package=mysql-server=8.4 program=mysqld ;;
        mysql-9) package=mysql-server=9.6 program=mysqld ;;
        postgres-18) package=postgresql=18 program=postgres ;;
        *) echo "$0: there is no server $server" >&2; exit 2 ;;
    esac
    prefix="$cache/relix/$server"
    if [ ! -x "$prefix/bin/$program" ]; then
        need micromamba "see https://mamba.readthedocs.io"
        micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge $platform "$package"
    fi
    # initdb starts bin/postgres itself, so a script that emulates it takes its place. Under QEMU 7.2 the server
    # crashes in its timer's signal handler; QEMU 10, from Debian 12's backports, runs it.
    if [ -n "$platform" ] && [ "$program" = postgres ] && [ ! -e "$prefix/bin/postgres.x86-64" ]; then
        mv "$prefix/bin/postgres" "$prefix/bin/postgres.x86-64"
        printf '#!/bin/sh\nexec "%s" -cpu max -L "%s" -0 "$0" "$0.x86-64" "$@"\n' \
            "$(command -v qemu-x86_64)" "$prefix/x86_64-conda-linux-gnu/sysroot" >"$prefix/bin/postgres"
        chmod +x "$prefix/bin/postgres"
    fi
    echo "$server is in $prefix"
done
