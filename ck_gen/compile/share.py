"""The cache that a team shares: a folder, or any storage that fsspec can reach."""

import contextlib
import functools
import logging
import os
import re
from typing import Any

VARIABLE = "CK_GEN_SHARED_CACHE"
_OWN_FOLDER = "ck-gen-v1"  # the version is that of the layout and of its records
_LOGIN_OR_QUERY = re.compile(r"(?<=://)\S*@|\?[^\s\"]+")
# `s3:/a` would be a local folder, and `s3://$UNSET/a` somebody's bucket named `a`.
_COMPLETE = re.compile(r"[/~]|file:///|\S+://[^/]")

log = logging.getLogger(__name__)


class Share:
    """Files by their paths in it. Whatever goes wrong with reading or writing costs only time."""

    def __init__(self, address: str) -> None:
        self._address = address
        self._can_read = self._can_write = True
        self._was_refused = False
        self.lacks = functools.cache(self._lacks)  # several instances share an object file

    @functools.cached_property
    def location(self) -> tuple[Any, str]:
        """The file system of fsspec, and our folder in it."""
        import fsspec  # slow to import

        if not _COMPLETE.match(self._address):
            raise ValueError("it is neither an absolute path nor an address such as s3://bucket/ck")
        files, folder = fsspec.url_to_fs(self._address)
        return files, f"{folder.rstrip('/')}/{_OWN_FOLDER}"

    @property
    def is_writable(self) -> bool:
        """As far as is known."""
        return self._can_write

    def read(self, path: str) -> bytes:
        """Empty if there is no such file."""
        try:
            if self._can_read:
                files, folder = self.location
                return bytes(files.cat_file(f"{folder}/{path}"))
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            pass
        except PermissionError as error:  # the others' files may still be readable
            if not self._was_refused:
                log.warning(
                    "passing over what %s won't let us read: %s", VARIABLE, described(error)
                )
            self._was_refused = True
        except Exception as error:  # each kind of storage has errors of its own
            self._can_read = self._can_write = False
            log.warning("going on without %s, which can't be read: %s", VARIABLE, described(error))
        return b""

    def write(self, path: str, content: bytes) -> bool:
        """Whether it was written."""
        try:
            if self._can_write:
                self._write(path, content)
        except Exception as error:
            self._can_write = False
            say = log.info if isinstance(error, PermissionError) else log.warning  # often meant so
            say("not adding to %s, which can't be written: %s", VARIABLE, described(error))
        return self._can_write

    def _lacks(self, path: str) -> bool:
        """False if it can't tell. A read or a write reports why."""
        with contextlib.suppress(Exception):
            files, folder = self.location
            return not files.exists(f"{folder}/{path}")
        return False

    def _write(self, path: str, content: bytes) -> None:
        files, folder = self.location
        try:
            files.pipe_file(f"{folder}/{path}", content)
        except FileNotFoundError:
            # `makedirs` would also create a bucket, for a mistyped name.
            if not files.exists(re.sub(r"(?<=.)/.*", "", folder)):
                raise
            files.makedirs(f"{folder}/{path}".rpartition("/")[0], exist_ok=True)
            files.pipe_file(f"{folder}/{path}", content)


def named_share() -> Share | None:
    address = os.environ.get(VARIABLE)
    return Share(address) if address else None


def described(error: Exception) -> str:
    """Without the secrets that an address may hold, as messages end up in the logs of CI."""
    return _LOGIN_OR_QUERY.sub("", str(error) or type(error).__name__)
