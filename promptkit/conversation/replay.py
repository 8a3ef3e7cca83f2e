"""Find how far a conversation has been replayed before, and go on from there."""

from hashlib import sha256

from attrs import define, evolve

from promptkit.conversation import trimming
from promptkit.conversation.state import State
from promptkit.conversation.stores import Records, Store
from promptkit.conversation.transcript import Transcript
from promptkit.conversation.turns import TurnPlanner
from promptkit.rendering.block import CLOSING, contents_of, enclose, join, split_trailing_block

Found = tuple[str, State]  # a record, and the key that it was found under

# A request is rarely more than a turn ahead of the last one. Further ahead, it is replayed whole.
_POSITIONS_TRIED = 8
_ROUNDS_TRIED = 3
_MAX_GUESSES = 8


@define
class Replay:
    """One request's way through its conversation's record."""

    store: Records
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
            blocks = _on_turns(state, transcript)
            wrong = [n for n, (_, block) in guesses.items() if blocks.get(n) != block]
            if not wrong:
                return state, _lacking(state, transcript, set(guesses))
            # A wrong guess changes what follows it, so only the first is known to be wrong.
            del guesses[wrong[0]]
        state = self._state(transcript)
        return state, _lacking(state, transcript, set())

    def rewrite(self, transcript: Transcript) -> State | None:
        """A rewritten system prompt needs no record, but for what the judge said of past turns."""
        if not (judge := self.planner.selector.judge):
            return self.planner.rewritten(transcript)
        keys = [_hashed("rewrite", key) for key in self._positions(transcript, _points(transcript))]
        key, recorded = self.store.first(keys[::-1]) or ("", State())
        judge.recorded = dict(recorded.verdicts)
        state = self.planner.rewritten(transcript)
        verdicts = tuple(judge.used.items())
        if keys and (key != keys[-1] or verdicts != recorded.verdicts):
            self.store.put(keys[-1], State(verdicts=verdicts))
        return state

    def link(self, state: State, transcript: Transcript) -> None:
        """For a later request that has only the app's id to find its held history by."""
        self.store.put(self._own_link(), state.as_held(transcript.keeps_system))

    def _state(self, transcript: Transcript) -> State:
        points, judge = _points(transcript), self.planner.selector.judge
        positions = self._positions(transcript, points)
        is_followed = bool(self.conversation and points) and not transcript.is_held
        found: Found | None
        if transcript.is_held:
            self.store.fetch([*positions, *self._links(transcript)])
            found = self._by_messages(positions, transcript) or self._by_link(positions, transcript)
        elif is_followed:
            self.store.fetch([*positions, self._latest_key()])
            found = self._by_id(positions, points, transcript)
        else:
            self.store.fetch(positions if judge or len(positions) > 1 else ())
            found = self._by_messages(positions, transcript)
        key, recorded = found or ("", State())
        if judge and transcript.is_unanswered and (earlier := self.store.first(positions[-1:])):
            # A retry, or the call that follows a count of tokens, does not ask again.
            judge.recorded |= earlier[1].verdicts
        state = self.planner.advance(recorded, transcript)
        if judge and transcript.is_unanswered:
            state = evolve(state, verdicts=tuple(judge.used.items()))
        if is_followed:
            state = trimming.marked(state, points, transcript)
            self.store.put(self._latest_key(), state)
        if positions and (positions[-1] != key or state is not recorded):
            self.store.put(positions[-1], state)
        return state

    def _by_messages(self, positions: list[str], transcript: Transcript) -> Found | None:
        """The record of the latest point that these same messages have reached before."""
        if transcript.held_as:
            return None  # The same words can come twice in a conversation that the server holds.
        # A turn that has just come gets the files as they are now, whoever wrote it before.
        answered = positions[:-1] if transcript.is_unanswered else positions
        return self.store.first(answered[::-1]) if answered else None

    def _by_id(
        self, positions: list[str], points: list[str], transcript: Transcript
    ) -> Found | None:
        """With the app's id, the conversation is known even when its start is gone."""
        _, latest = self.store.first([self._latest_key()]) or ("", None)
        if latest is None or trimming.starts_again(latest, transcript):
            return self._by_messages(positions, transcript)
        dropped = trimming.turns_dropped(latest, points)
        if not dropped and (found := self._by_messages(positions, transcript)):
            return found
        return "", trimming.shifted(latest, latest.turns if dropped is None else dropped)

    def _by_link(self, positions: list[str], transcript: Transcript) -> Found:
        """The record of the history that the server holds. Its key is blank: it is no position."""
        linked = self.store.first(self._links(transcript))
        if not linked:
            return "", self.planner.without_a_query()
        key, state = linked
        # The app's own name is linked before the request is sent, so the request that made the
        # link may have failed. When that one comes again, it gets the same text again.
        if self.conversation and key == self._own_link():
            retried = self.store.first(positions[-1:])
            if retried and retried[1].as_held(transcript.keeps_system) == state:
                return retried
        return "", state

    def _links(self, transcript: Transcript) -> list[str]:
        keys = [_link_key(name) for name in (transcript.previous, transcript.held_as) if name]
        return [*keys, self._own_link()] if self.conversation else keys

    def _own_link(self) -> str:
        """Two tenants may number their conversations alike."""
        scope, name = self.planner.selector.scope(has_id=True), str(self.conversation)
        return _hashed("link", name, scope) if scope else _link_key(name)

    def _latest_key(self) -> str:
        return _hashed("latest", self.conversation, self._rules_key())

    def _rules_key(self) -> tuple[object, ...]:
        key, scope = self.planner.rules.key, self.planner.selector.scope(bool(self.conversation))
        return (*key, scope) if scope else key

    def _positions(self, transcript: Transcript, points: list[str]) -> list[str]:
        """A key for each of the conversation's last points, in order."""
        start = repr((self._rules_key(), self.conversation, transcript.previous, transcript.lead))
        chain = sha256("".join([start, *points[:-_POSITIONS_TRIED]]).encode(errors="surrogatepass"))
        keys = [chain.hexdigest()[:32]]
        for point in points[-_POSITIONS_TRIED:]:
            chain.update(point.encode(errors="surrogatepass"))
            keys.append(chain.hexdigest()[:32])
        if self.planner.reads_tools:
            # These hang off the chain, whose keys must not depend on whether tools are read.
            place = len(keys) - transcript.is_unanswered
            rounds = transcript.before(len(transcript.turns) - transcript.is_unanswered).rounds
            keys[place:place] = [
                _hashed(keys[place - 1], number, rounds[number].calls, rounds[number].results)
                for number in range(len(rounds))[-_ROUNDS_TRIED:]
                if rounds[number].index is not None
            ]
        return keys[1:]


def link(store: Store, identifier: str, state: State, keeps_system: bool) -> None:
    """Remember what the server now holds under an id, for the request that continues it."""
    with store.session() as records:
        records.put(_link_key(identifier), state.as_held(keeps_system))


def _points(transcript: Transcript) -> list[str]:
    """Where a conversation can stand: after a user turn, and after its reply."""
    points = []
    for turn in transcript.turns:
        points.append(f"{'c' if turn.follows_compaction else 'u'}{len(turn.text)} {turn.text}")
        if turn.reply is not None:
            points.append(f"a{len(turn.reply)} {turn.reply}")
    return points


def _on_turns(state: State, transcript: Transcript) -> dict[int, str]:
    """The blocks that follow the user's words, by the number of their turn."""
    blocks = {each.turn: each.text for each in state.attached if not each.round}
    if transcript.turns and not transcript.takes_system:
        contents = map(contents_of, (state.system_block, blocks.get(0, "")))
        if opening := join(state.persona, *contents):
            blocks[0] = enclose(opening)
    return blocks


def _lacking(state: State, transcript: Transcript, prepared: set[int]) -> dict[int, str]:
    lacking = {
        transcript.turns[number].index: block
        for number, block in _on_turns(state, transcript).items()
        if number not in prepared
    }
    for each in (each for each in state.attached if each.round):
        # An app may have dropped old tool calls, and the blocks on their results go with them.
        for round_ in transcript.before(each.turn).rounds[each.round - 1 : each.round]:
            if round_.index is not None and round_.block != each.text:
                lacking[round_.index] = each.text
    return lacking


def _link_key(identifier: str) -> str:
    return _hashed("link", identifier)


def _hashed(*parts: object) -> str:
    return sha256(repr(parts).encode(errors="surrogatepass")).hexdigest()[:32]


def _without_blocks(transcript: Transcript, guesses: dict[int, tuple[str, str]]) -> Transcript:
    turns = [
        evolve(turn, text=guesses[number][0]) if number in guesses else turn
        for number, turn in enumerate(transcript.turns)
    ]
    return evolve(transcript, turns=turns)
