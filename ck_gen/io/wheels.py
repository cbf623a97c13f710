"""Write a wheel's archive."""

import base64
import csv
import hashlib
import io
import zipfile
from collections.abc import Mapping


def wheel_archive(members: Mapping[str, bytes], record_name: str) -> bytes:
    record = io.StringIO()
    lines = csv.writer(record, lineterminator="\n")
    for name, data in members.items():
        checksum = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
        lines.writerow([name, f"sha256={checksum}", len(data)])
    lines.writerow([record_name, "", ""])

    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in {**members, record_name: record.getvalue().encode()}.items():
            member = zipfile.ZipInfo(name)  # dated 1980
            member.external_attr = 0o100644 << 16
            archive.writestr(member, data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
