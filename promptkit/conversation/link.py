"""Store the record of an exchange that the server holds, for the request that continues it."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from attrs import evolve

from promptkit.conversation.keys import link_key
from promptkit.conversation.record import Record
from promptkit.conversation.stores import Store
from promptkit.conversation.tool_rounds import paths_of
from promptkit.formats.base import Format


class Link(NamedTuple):
    store: Store
    form: Format
    record: Record
    # The server's name for the conversation. Without one, each response's id is a name.
    held_as: str | None
    takes_system: bool
    keeps_system: bool
    # Whether the model's output can change what the next request gets. That request will not show
    # the tool calls that it answers, or a compaction.
    needs_output: bool

    def save(self, response_id: str | None, events: Iterable[Any] = ()) -> None:
        """`events` holds the whole response, or all the events of its stream."""
        if not (name := self.held_as or response_id):
            return
        output = self.form.output_of(list(events)) if self.needs_output else []
        activity, record = self.form.activity(output, 0, None), self.record
        if activity.ends_compacted:
            record = record.compacted(keeps_opening=self.takes_system)
        record = record.as_held(self.keeps_system)
        for each in activity.rounds:
            record = evolve(record.touching(paths_of(each)), is_sealed=each.is_sealed)
        with self.store.session() as session:
            session.put(link_key(name), record)
