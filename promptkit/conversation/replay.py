"""Find the record that a conversation's earlier requests left, and store the next one."""

from attrs import evolve

from promptkit.conversation import keys, trimming
from promptkit.conversation.record import Record
from promptkit.conversation.stores import Session
from promptkit.conversation.turns import reads_tools
from promptkit.formats.transcript import Transcript
from promptkit.selection.judge import Hearing
from promptkit.selection.scope import Scope


class Replay:
    """One request's dealings with the store."""

    def __init__(
        self, session: Session, scope: Scope, transcript: Transcript, hearing: Hearing | None
    ) -> None:
        self._session, self._scope = session, scope
        self._transcript, self._hearing = transcript, hearing
        self._has_id = scope.options.conversation is not None
        self._context = keys.context_digest(scope.options.context)
        self._positions = keys.position_keys(scope, transcript, reads_tools(scope))
        # Whether the record that was found may hold another user's values. Two tenants can give
        # their conversations the same id, and then only their contexts tell them apart.
        self.may_be_anothers = False

    def find(self) -> Record:
        """A blank record if there is none, and the messages must be replayed from the start."""
        transcript, session = self._transcript, self._session
        if transcript.is_held:
            session.fetch([*self._positions, *self._links()])
            record = self._by_messages() or self._by_link()
        elif self._has_id and (transcript.turns or transcript.before(0).rounds):
            session.fetch([*self._positions, keys.latest_key(self._scope)])
            record = self._by_id()
        else:
            session.fetch(self._positions if self._hearing or len(self._positions) > 1 else ())
            record = self._by_messages()
        # A retry, or the call that follows a count of tokens, does not ask the judge again.
        if self._hearing and transcript.is_unanswered and (retried := self._at_this_position()):
            self._hearing.recorded.update(retried.verdicts)
        return record or Record()

    def save(self, record: Record, has_new_turn: bool) -> Record:
        """Store the record where the conversation's next request will look for it."""
        transcript, hearing = self._transcript, self._hearing
        if record.context != self._context:
            record = evolve(record, context=self._context)
        if hearing and transcript.is_unanswered:
            record = evolve(record, verdicts=tuple(hearing.used.items()))
        if self._has_id and transcript.turns and not transcript.is_held:
            record = trimming.marked(record, transcript)
            self._session.put(keys.latest_key(self._scope), record)
        # The start of an answer that the app wrote for the model will not be in the next request.
        may_be_a_prefill = has_new_turn and not (transcript.is_unanswered or record.rounds)
        for key in self._positions[-2 if may_be_a_prefill else -1 :]:
            is_contested = self._has_id and _is_contested(self._session.first([key])[1], record)
            self._session.put(key, evolve(record, is_contested=True) if is_contested else record)
        return record

    def link(self, record: Record) -> None:
        """For a later request that has only the app's id to find its held history by."""
        held = record.as_held(self._transcript.keeps_system)
        self._session.put(keys.own_link_key(self._scope), held)

    def recall_verdicts(self) -> None:
        """A rewritten system prompt needs no record, but for what the judge said of past turns."""
        if self._hearing:
            _, record = self._session.first([*map(keys.verdicts_key, self._positions)][::-1])
            self._hearing.recorded.update(record.verdicts if record else ())

    def save_verdicts(self) -> None:
        if self._hearing and self._positions:
            record = Record(verdicts=tuple(self._hearing.used.items()))
            self._session.put(keys.verdicts_key(self._positions[-1]), record)

    def _by_messages(self) -> Record | None:
        """The record of the latest point that these same messages have reached before."""
        if self._transcript.held_as:
            return None  # The same words can come twice in a conversation that the server holds.
        # A turn that has just come gets the files as they are now, whoever wrote it before.
        answered = self._positions[:-1] if self._transcript.is_unanswered else self._positions
        _, record = self._session.first(answered[::-1])
        if record and self._is_anothers(record) and self._has_id:
            earlier = (self._session.first([key])[1] for key in answered)
            if any(each and each.is_contested for each in earlier):
                return Record()
        return evolve(record, is_contested=False) if record and record.is_contested else record

    def _by_id(self) -> Record | None:
        """With the app's id, the conversation is known even when its start is gone."""
        _, latest = self._session.first([keys.latest_key(self._scope)])
        if latest is None or trimming.starts_again(latest, self._transcript):
            return self._by_messages()
        dropped = trimming.turns_dropped(latest, self._transcript)
        if not dropped and (record := self._by_messages()):
            return record
        if dropped is None and self._is_anothers(latest):
            return None
        self.may_be_anothers = self._is_anothers(latest)
        return trimming.shifted(latest, latest.turns if dropped is None else dropped)

    def _by_link(self) -> Record | None:
        """The record of the history that the server holds."""
        key, record = self._session.first(self._links())
        if not (record and self._has_id and key == keys.own_link_key(self._scope)):
            return record
        # The app's own name is linked before the request is sent, so the request that made the
        # link may have failed. When that one comes again, it gets the same text again.
        retried = self._at_this_position()
        if retried and retried.as_held(self._transcript.keeps_system) == record:
            record = retried
        self.may_be_anothers = self._is_anothers(record)
        return record

    def _links(self) -> list[str]:
        names = self._transcript.previous, self._transcript.held_as
        links = [keys.link_key(name) for name in names if name]
        return [*links, keys.own_link_key(self._scope)] if self._has_id else links

    def _at_this_position(self) -> Record | None:
        return self._session.first(self._positions[-1:])[1]

    def _is_anothers(self, record: Record) -> bool:
        return record.context not in (None, self._context)


def _is_contested(earlier: Record | None, record: Record) -> bool:
    """Whether users with different contexts have come here with the same id and the same words."""
    if earlier is None:
        return False
    is_another = earlier.context != record.context and earlier.texts != record.texts
    return earlier.is_contested or is_another
