"""Mounts SOURCE at TARGET as APFS would show it: a name keeps its spelling, and any case or composition finds it."""

import os
import sys
import unicodedata

from fuse import FUSE, Operations


def folded(name):
    return unicodedata.normalize("NFC", name).lower()


class Folding(Operations):
    use_ns = True

    def __call__(self, operation, path, *arguments):
        real = sys.argv[1]
        for name in filter(None, (path or "").split("/")):
            known = os.listdir(real) if os.path.isdir(real) else []
            real = os.path.join(real, next((it for it in known if folded(it) == folded(name)), name))
        return super().__call__(operation, real, *arguments)

    def real(self, path):
        return self("same", path)

    def same(self, path):
        return path

    def getattr(self, path, handle=None):
        stat = os.fstat(handle) if handle else os.lstat(path)
        fields = {key: getattr(stat, key) for key in ("st_mode", "st_ino", "st_nlink", "st_size", "st_uid", "st_gid")}
        return fields | {key: getattr(stat, key + "_ns") for key in ("st_atime", "st_mtime", "st_ctime")}

    def readdir(self, path, handle):
        return [".", ".."] + [(name, self.getattr(os.path.join(path, name)), 0) for name in os.listdir(path)]

    def create(self, path, mode):
        return os.open(path, os.O_RDWR | os.O_CREAT, mode)

    def rename(self, old, new):
        target = self.real(new)
        os.rename(old, os.path.join(os.path.dirname(old), os.path.basename(new)) if target == old else target)

    def link(self, new, old):
        os.link(self.real(old), new)

    def symlink(self, path, text):
        os.symlink(text, path)

    def read(self, path, size, offset, handle):
        return os.pread(handle, size, offset)

    def write(self, path, data, offset, handle):
        return os.pwrite(handle, data, offset)

    def truncate(self, path, length, handle=None):
        os.truncate(path, length)

    def release(self, path, handle):
        os.close(handle)

    def utimens(self, path, times):
        os.utime(path)

    open, chmod, mkdir, rmdir, unlink, readlink = map(
        staticmethod, (os.open, os.chmod, os.mkdir, os.rmdir, os.unlink, os.readlink)
    )


FUSE(Folding(), sys.argv[2], nothreads=True, use_ino=True, hard_remove=True, entry_timeout=0, attr_timeout=0)
