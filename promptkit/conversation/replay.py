"""Find how far a conversation has been replayed before, and go on from there."""

from hashlib import sha256

from attrs import evolve, frozen

from promptkit.conversation.formats.base import Transcript
from promptkit.conversation.state import IN_SYSTEM, ON_SERVER, Sent, State
from promptkit.conversation.stores import Store
from promptkit.conversation.turns import TurnPlanner
from promptkit.rendering.block import CLOSING, split_trailing_block

Found = tuple[str, State]  # a record, and the key that it was found under

# A request is rarely more than a turn ahead of the last one. Further ahead, it is replayed whole.
_POSITIONS_TRIED = 8
_MAX_GUESSES = 8


@frozen
class Replay:
    """One request's way through its conversation's record."""

    store: Store
    planner: TurnPlanner
    conversation: str | None

    def run(self, transcript: Transcript) -> tuple[State, dict[int, str]]:
        """The conversation's state, and the blocks that its messages lack, by message index."""
        # A turn that ends in a block may be prepared already, or the user may have typed it. It
        # is ours only if we would add the same bytes; otherwise it is text like any other.
        guesses = {
            number: parts
            for number, turn in enumerate(transcript.turns)
            if turn.text.endswith(CLOSING) and (parts := split_trailing_block(turn.text))[1]
        }
        for _ in range(_MAX_GUESSES):
            if not guesses:
                break
            state = self._state(_without_blocks(transcript, guesses))
            blocks = dict(state.attached)
            wrong = [n for n, (_, block) in guesses.items() if blocks.get(n) != block]
            if not wrong:
                lacking = [(n, block) for n, block in state.attached if n not in guesses]
                return state, {transcript.turns[n].index: block for n, block in lacking}
            # A wrong guess changes what follows it, so only the first is known to be wrong.
            del guesses[wrong[0]]
        state = self._state(transcript)
        return state, {transcript.turns[n].index: block for n, block in state.attached}

    def _state(self, transcript: Transcript) -> State:
        positions = self._positions(transcript)
        by_query = _query_position(positions, transcript)
        # The same messages with another query are another request, but the next one has none.
        found = self._by_messages([*positions[:-1], *(by_query or positions[-1:])], transcript)
        if not found and transcript.is_held:
            found = self._by_link(positions, transcript)
        key, state = found or ("", State())
        state = self.planner.advance(state, transcript)
        for position in [*by_query, *positions[-1:]]:
            if position != key:
                self.store.put(position, state)
        return state

    def _by_messages(self, positions: list[str], transcript: Transcript) -> Found | None:
        """The record of the latest point that these same messages have reached before."""
        if transcript.held_as:
            return None  # The same words can come twice in a conversation that the server holds.
        if len(positions) < 2 and not transcript.previous:
            return None  # An opening is a new conversation, and gets the files as they are now.
        return self.store.first(positions[::-1])

    def _by_link(self, positions: list[str], transcript: Transcript) -> Found:
        """The record of the history that the server holds. Its key is blank: it is no position."""
        names = [transcript.previous, transcript.held_as, self.conversation]
        linked = self.store.first([_link_key(name) for name in names if name])
        if not linked:
            return "", self.planner.without_a_query()
        key, state = linked
        # The app's own name is linked before the request is sent, so the request that made the
        # link may have failed. When that one comes again, it gets the same text again.
        if self.conversation and key == _link_key(self.conversation):
            retried = self.store.first(positions[-1:])
            if retried and as_held(retried[1], transcript.keeps_system) == state:
                return retried
        return "", state

    def _positions(self, transcript: Transcript) -> list[str]:
        """A key for each of the conversation's last points: after a user turn, after its reply."""
        points = []
        for turn in transcript.turns:
            points.append(f"{'c' if turn.follows_compaction else 'u'}{len(turn.text)} {turn.text}")
            if turn.reply is not None:
                points.append(f"a{len(turn.reply)} {turn.reply}")
        rules = self.planner.rules
        start = repr((rules.key, self.conversation, transcript.previous, transcript.lead))
        chain = sha256("".join([start, *points[:-_POSITIONS_TRIED]]).encode(errors="surrogatepass"))
        keys = []
        for point in points[-_POSITIONS_TRIED:]:
            chain.update(point.encode(errors="surrogatepass"))
            keys.append(chain.hexdigest()[:32])
        return keys


def link(store: Store, identifier: str, state: State, keeps_system: bool) -> None:
    """Remember what the server now holds under an id, for the request that continues it."""
    store.put(_link_key(identifier), as_held(state, keeps_system))


def as_held(state: State, keeps_system: bool) -> State:
    """The state once someone else holds the messages, and our blocks with them."""
    sent = tuple(
        s if s.turn in (IN_SYSTEM, ON_SERVER) else Sent(s.name, ON_SERVER, s.score, s.form)
        for s in state.sent
    )
    held = evolve(state, turns=0, attached=(), sent=sent)
    return evolve(held, persona="", system_block="") if keeps_system else held


def _query_position(positions: list[str], transcript: Transcript) -> list[str]:
    """The key of a turn that has just come with the app's own query, if this is one."""
    if not positions or transcript.turns[-1].reply is not None:
        return []
    query = transcript.turns[transcript.latest].query
    return [] if query is None else [_link_key(repr((positions[-1], query)))]


def _link_key(identifier: str) -> str:
    return sha256(repr(("link", identifier)).encode()).hexdigest()[:32]


def _without_blocks(transcript: Transcript, guesses: dict[int, tuple[str, str]]) -> Transcript:
    turns = [
        evolve(turn, text=guesses[number][0]) if number in guesses else turn
        for number, turn in enumerate(transcript.turns)
    ]
    return evolve(transcript, turns=turns)
