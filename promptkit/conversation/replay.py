"""Find how far a conversation has been replayed before, and go on from there."""

from hashlib import sha256

from attrs import evolve

from promptkit.conversation.content import split_trailing_block
from promptkit.conversation.state import IN_SYSTEM, ON_SERVER, State, Store
from promptkit.conversation.steps import Stepper
from promptkit.conversation.transcript import Transcript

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
        split = {n: split_trailing_block(turn.text) for n, turn in enumerate(transcript.turns)}
        guesses = {number: parts for number, parts in split.items() if parts[1]}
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
        sent = [s if s.turn == IN_SYSTEM else evolve(s, turn=ON_SERVER) for s in state.sent]
        held = evolve(state, turns=0, attached=(), sent=tuple(sent))
        held = evolve(held, persona="", system_block="") if keeps_system else held
        self._store.put(_key("link", identifier), held)

    def _state(self, stepper: Stepper, transcript: Transcript, conversation: str | None) -> State:
        positions = _positions(stepper, transcript, conversation)
        is_held = bool(transcript.previous or transcript.held_as)
        # An opening request is a new conversation, and gets the files as they are now.
        is_opening = len(positions) < 2 and not transcript.previous
        tried = [] if is_opening or transcript.held_as else positions[::-1][:_POSITIONS_TRIED]
        key, state = self._store.first(tried) or ("", State())
        if is_held and not key:
            names = [transcript.previous, transcript.held_as, conversation]
            linked = self._store.first([_key("link", name) for name in names if name])
            state = linked[1] if linked else stepper.without_a_query()
        state = stepper.advance(state, transcript)
        if positions and key != positions[-1]:
            self._store.put(positions[-1], state)
        return state


def _key(*parts: str) -> str:
    return sha256(repr(parts).encode()).hexdigest()[:32]


def _positions(stepper: Stepper, transcript: Transcript, conversation: str | None) -> list[str]:
    """A key for each of the conversation's last points: after a user turn, after its reply."""
    chain = sha256(
        repr((stepper.rules.key, conversation, transcript.previous, transcript.lead)).encode()
    )
    keys, first_kept = [], len(transcript.turns) - _POSITIONS_TRIED
    for number, turn in enumerate(transcript.turns):
        for mark, text in (("c" if turn.follows_compaction else "u", turn.text), ("a", turn.reply)):
            if text is not None:
                chain.update(f"{mark}{len(text)} {text}".encode(errors="surrogatepass"))
                if number >= first_kept:
                    keys.append(chain.hexdigest()[:32])
    return keys
