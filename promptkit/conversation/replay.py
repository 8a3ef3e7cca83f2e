"""Find how far a conversation has been replayed before, and go on from there."""

from hashlib import sha256

from attrs import evolve

from promptkit.conversation.content import split_trailing_block
from promptkit.conversation.state import IN_SYSTEM, ON_SERVER, Sent, State, Store
from promptkit.conversation.steps import Stepper
from promptkit.conversation.transcript import Transcript
from promptkit.rendering.delimiters import CLOSING

# A request is rarely more than a turn ahead of the last one. Further ahead, it is replayed whole.
_POSITIONS_TRIED = 8
_MAX_GUESSES = 8


class Replayer:
    def __init__(self, store: Store) -> None:
        self._store = store

    def replay(
        self, stepper: Stepper, transcript: Transcript, conversation: str | None
    ) -> tuple[State, dict[int, str]]:
        """The conversation's state, and the blocks that its messages lack, by message index."""
        # A turn that ends in a block may be prepared already, or the user may have typed it. It
        # is ours only if we would add the same bytes; otherwise it is text like any other.
        guesses = {
            number: parts
            for number, turn in enumerate(transcript.turns)
            if turn.text.endswith(CLOSING) and (parts := split_trailing_block(turn.text))[1]
        }
        if not guesses:
            state = self._state(stepper, transcript, conversation)
            return state, {transcript.turns[n].index: block for n, block in state.attached}
        for attempt in range(_MAX_GUESSES + 1):
            guesses = guesses if attempt < _MAX_GUESSES else {}
            turns = [
                evolve(turn, text=guesses[number][0]) if number in guesses else turn
                for number, turn in enumerate(transcript.turns)
            ]
            state = self._state(stepper, evolve(transcript, turns=turns), conversation)
            blocks = dict(state.attached)
            wrong = [n for n, (_, block) in guesses.items() if blocks.get(n) != block]
            if not wrong:
                break
            # A wrong guess changes what follows it, so only the first is known to be wrong.
            del guesses[wrong[0]]
        return state, {turns[n].index: block for n, block in blocks.items() if n not in guesses}

    def link(self, identifier: str, state: State, keeps_system: bool) -> None:
        """Remember what the server now holds under an id, for the request that continues it."""
        self._store.put(_key("link", identifier), as_held(state, keeps_system))

    def _state(self, stepper: Stepper, transcript: Transcript, conversation: str | None) -> State:
        positions = _positions(stepper, transcript, conversation)
        is_held = bool(transcript.previous or transcript.held_as)
        # An opening request is a new conversation, and gets the files as they are now.
        is_opening = len(positions) < 2 and not transcript.previous
        tried = [] if is_opening or transcript.held_as else positions[::-1]
        key, state = self._store.first(tried) or ("", State())
        if is_held and not key:
            names = [transcript.previous, transcript.held_as, conversation]
            linked = self._store.first([_key("link", name) for name in names if name])
            state = linked[1] if linked else stepper.without_a_query()
            # The app's own name is linked before the request is sent, so the request that made
            # the link may have failed. When that one comes again, it gets the same text again.
            if linked and conversation and linked[0] == _key("link", conversation):
                last = self._store.first(positions[-1:])
                if last and as_held(last[1], transcript.keeps_system) == state:
                    key, state = last
        state = stepper.advance(state, transcript)
        if positions and key != positions[-1]:
            self._store.put(positions[-1], state)
        return state


def as_held(state: State, keeps_system: bool) -> State:
    """The state once someone else holds the messages, and our blocks with them."""
    sent = tuple(
        s if s.turn in (IN_SYSTEM, ON_SERVER) else Sent(s.name, ON_SERVER, s.score, s.form)
        for s in state.sent
    )
    held = evolve(state, turns=0, attached=(), sent=sent)
    return evolve(held, persona="", system_block="") if keeps_system else held


def _key(*parts: str) -> str:
    return sha256(repr(parts).encode()).hexdigest()[:32]


def _positions(stepper: Stepper, transcript: Transcript, conversation: str | None) -> list[str]:
    """A key for each of the conversation's last points: after a user turn, after its reply."""
    points = []
    for turn in transcript.turns:
        points.append(f"{'c' if turn.follows_compaction else 'u'}{len(turn.text)} {turn.text}")
        if turn.reply is not None:
            points.append(f"a{len(turn.reply)} {turn.reply}")
    start = repr((stepper.rules.key, conversation, transcript.previous, transcript.lead))
    chain = sha256("".join([start, *points[:-_POSITIONS_TRIED]]).encode(errors="surrogatepass"))
    keys = []
    for point in points[-_POSITIONS_TRIED:]:
        chain.update(point.encode(errors="surrogatepass"))
        keys.append(chain.hexdigest()[:32])
    return keys
