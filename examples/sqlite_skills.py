"""Skills that are kept in SQLite, and edited while the app runs."""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from promptkit import Kit, Skill

REFUNDS = """---
description: Refunds an order, or explains why it cannot be refunded.
---
Refund any order within {days} days.
"""

folder = tempfile.TemporaryDirectory()
DATABASE = Path(folder.name, "app.db")


def save(name: str, text: str) -> None:
    Skill.parse(text, name=name)  # Raises ConfigError, with the line and the fix, for a bad text.
    with closing(sqlite3.connect(DATABASE)) as database, database:
        database.execute("create table if not exists skills (name text primary key, source text)")
        database.execute("replace into skills values (?, ?)", (name, text))


def skills() -> dict[str, str]:
    # A connection for each call, since polling calls this from another thread.
    with closing(sqlite3.connect(DATABASE)) as database:
        return dict(database.execute("select name, source from skills order by name"))


save("refunds", REFUNDS.format(days=14))
kit = Kit.load(skills, reload=True, poll_interval=30)
print(kit.inject("Can I get a refund for my order?"))

save("refunds", REFUNDS.format(days=30))
kit.reload()  # Other replicas get the edit at their next poll.
assert "30 days" in kit.inject("Can I get a refund for my order?")
print(kit.skills["refunds"].instructions)
