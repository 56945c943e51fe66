"""Random names in place of file and exam names, and the key that undoes them."""

import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path

from lusjax.io.atomic import atomic_path
from lusjax.io.tables import format_table, read_table

_COLUMNS = ("pseudonym", "kind", "name")


def assign_pseudonyms(key: Path, kind: str, names: Iterable[str]) -> dict[str, str]:
    """Each name's pseudonym, such as `file-3f9a1c2e`. New ones are saved in the CSV file `key` before use."""
    is_new = not key.exists() or key.stat().st_size == 0
    table = [] if is_new else read_table(key, dict.fromkeys(_COLUMNS, ()))
    rows = [dict(row.cells) for row in table]
    used: set[str] = set()
    for row in table:
        pseudonym = row.text("pseudonym")
        if pseudonym in used or not pseudonym.replace("-", "").replace("_", "").isalnum():
            raise row.error(f"the pseudonym {pseudonym!r} must be unique, of letters, digits, - and _")
        used.add(pseudonym)
    known = {row["name"]: row["pseudonym"] for row in rows if row["kind"] == kind}
    edited = not is_new and key.read_bytes() != format_table(_COLUMNS, rows).encode()
    pseudonyms = {}
    for name in names:
        while name.strip() not in known:
            if (pseudonym := f"{kind}-{secrets.token_hex(4)}") not in used:
                used.add(pseudonym)
                known[name.strip()] = pseudonym
                rows.append({"pseudonym": pseudonym, "kind": kind, "name": name.strip()})
        pseudonyms[name] = known[name.strip()]
    if len(rows) > len(table):
        if edited:  # Notes that the user added to the key would be lost.
            shutil.copy(key, key.with_stem(f"{key.stem}-edited-{secrets.token_hex(2)}"))
        with atomic_path(key) as partial:
            partial.touch(mode=0o600)
            partial.write_bytes(format_table(_COLUMNS, rows).encode())
    return pseudonyms
