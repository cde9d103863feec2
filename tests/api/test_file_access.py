"""A file that is replaced keeps who may read and write it."""

import errno
import os
import struct
import tempfile
from pathlib import Path

import pytest

import relix
from relix.cli.main import main

OWNER, GROUP, OTHER = 54321, 54322, 54323
ACL = "system.posix_acl_access"

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")


def access(path):
    found = path.stat()
    return found.st_uid, found.st_gid, found.st_mode & 0o7777


def old_file(path, mode=0o640, text="query   {UNIT};"):
    path.write_text(text)
    os.chown(path, OWNER, GROUP)
    path.chmod(mode)
    os.utime(path, (0, 0))
    return path


@as_root
@pytest.mark.parametrize("writer", ["csv", "json", "parquet", "xlsx", "snapshot", "fmt"])
def test_the_owner_group_and_mode_stay_and_so_does_a_link(db, tmp_path, writer):
    file, link = old_file(tmp_path / "file"), tmp_path / "link"
    link.symlink_to("file")
    if writer == "snapshot":
        db.capture_catalog().save(link)
    elif writer == "fmt":
        assert main(["fmt", "-w", str(link)]) == 0
    else:
        getattr(db.table("T", {"a": [1]}), f"write_{writer}")(link)
    assert access(file) == (OWNER, GROUP, 0o640)
    assert link.is_symlink() and file.stat().st_mtime > 0 and file.read_bytes() != b"query   {UNIT};"


@as_root
def test_a_user_who_cannot_keep_the_owner_is_refused(db):
    snapshot = db.capture_catalog()
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        file = old_file(Path(folder, "file"), 0o660, "old")
        os.seteuid(OTHER)
        try:
            with pytest.raises(relix.RelixError, match=f"belongs to user {OWNER} .* delete it first"):
                snapshot.save(file)
        finally:
            os.seteuid(0)
        assert (os.listdir(folder), file.read_text(), access(file)) == (["file"], "old", (OWNER, GROUP, 0o660))


def let_read(path, attribute, user):
    """As `setfacl -m u:USER:r`, in the kernel's format: a version, then a tag, rights and an id for each entry."""
    entries = [(0x01, 6, -1), (0x02, 4, user), (0x04, 0, -1), (0x10, 4, -1), (0x20, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *each) for each in entries)
    try:
        os.setxattr(path, attribute, acl)
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        pytest.skip("this file system has no ACLs")
    return acl


@pytest.mark.skipif(not hasattr(os, "setxattr"), reason="these are Linux's ACLs")
def test_an_acl_stays_and_the_folders_is_not_taken_on(db, tmp_path):
    table = db.table("T", {"a": [1]})
    (tmp_path / "listed").touch()
    (tmp_path / "plain").touch(0o640)
    acl = let_read(tmp_path / "listed", ACL, OWNER)
    let_read(tmp_path, "system.posix_acl_default", OTHER)
    table.write_csv("listed")
    table.write_csv("plain")
    assert os.getxattr(tmp_path / "listed", ACL) == acl
    assert ACL not in os.listxattr(tmp_path / "plain")
