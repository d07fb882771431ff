"""Names of files and folders as they may appear in reports."""

import hashlib
import re

_NAMED_AFTER_PATIENT = re.compile(r"(^|/)patient[_ -]", re.IGNORECASE)


def label(name: str, anonymous: bool = False) -> str:
    """The name, or a hash of it if asked. One named patient_…, as XVI's folders are, is always hashed."""
    hidden = anonymous or _NAMED_AFTER_PATIENT.search(name)
    return "scan-" + hashlib.sha256(name.encode(errors="replace")).hexdigest()[:10] if hidden else name
