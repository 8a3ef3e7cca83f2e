import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptkit.subagents import TokenUsage
from promptkit.subagents.chat_stream import ChatStream


def assemble(*deltas, finish="tool_calls"):
    stream = ChatStream()
    for delta in deltas:
        stream.add({"choices": [{"delta": delta}]})
    stream.add({"choices": [{"delta": None, "finish_reason": finish}]})
    return stream.reply(1)


def part(arguments=None, name=None, **keys):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **keys}]}


ARGUMENTS = st.dictionaries(st.sampled_from("ab"), st.text('x{}" \\', max_size=4) | st.just({}))
CALLS = st.lists(st.tuples(st.sampled_from(["read", "grep"]), ARGUMENTS), min_size=1, max_size=4)


@given(
    calls=CALLS,
    indexes=st.sampled_from(["own", "shared", "none"]),
    ids=st.sampled_from(["first", "every", "fresh", "none"]),
    repeats_names=st.booleans(),
    interleaves=st.booleans(),
    rng=st.randoms(use_true_random=False),
)
def test_calls_come_back_whole_in_every_dialect(
    calls, indexes, ids, repeats_names, interleaves, rng
):
    queues = []
    for number, (name, arguments) in enumerate(calls):
        text = json.dumps(arguments)
        cuts = [0, *sorted(rng.choices(range(len(text) + 1), k=rng.randint(0, 3))), len(text)]
        index = {"own": number, "shared": 0, "none": None}[indexes]
        queue = []
        for start, end in pairwise(cuts):
            later = {"every": f"id{number}", "fresh": end > start and f"id{number}-{start}"}
            key = later.get(ids) if queue else ids != "none" and f"id{number}"
            is_named = not queue or (repeats_names and ids != "fresh")
            queue.append(part(text[start:end], is_named and name, index=index, id=key or None))
        queues.append(queue)
    # Calls can overlap only where each piece says which call it is part of.
    if interleaves and (indexes == "own" or ids == "every"):
        deltas = [queue.pop(0) for queue in queues]
        while waiting := [queue for queue in queues if queue]:
            deltas.append(rng.choice(waiting).pop(0))
    else:
        deltas = [delta for queue in queues for delta in queue]
    made = assemble(*deltas).calls
    assert [(call.name, json.loads(call.arguments)) for call in made] == calls
    assert len({call.id for call in made} - {""}) == len(calls)


KEYS = st.sampled_from(
    [
        *("content", "refusal", "reasoning_content", "reasoning_details", "extra_content"),
        *("tool_calls", "function", "name", "arguments", "id", "index", "type", "text"),
    ]
)
JSON = st.recursive(
    st.none() | st.integers(-1, 2) | st.sampled_from(["", "text", "{}"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
)


@given(st.lists(st.dictionaries(KEYS, JSON, max_size=4), max_size=4))
def test_any_deltas_give_a_reply_of_plain_text(deltas):
    reply = assemble(*deltas)
    assert all(type(each) is str for each in [reply.text, *sum(reply.calls, ())])


@pytest.mark.parametrize(
    ("deltas", "calls"),
    [
        ([part({"a": 1}, "f")], [("call_1_0", "f", '{"a": 1}')]),
        ([part(name="f"), part(name="g")], [("call_1_0", "f", "{}"), ("call_1_1", "g", "{}")]),
        ([part(id="x"), part(name="f"), part("{}")], [("x", "f", "{}")]),
        (
            [part("{}", "f", id="x", index=0), part("{}", "g", id="x", index=1)],
            [("x", "f", "{}"), ("call_1_1", "g", "{}")],
        ),
        ([part("{}", "f", id="x"), part(id="y")], [("x", "f", "{}")]),
    ],
    ids=["parsed arguments", "no arguments", "a late name", "one id twice", "a closing piece"],
)
def test_odd_calls(deltas, calls):
    assert list(assemble(*deltas).calls) == calls


def test_thinking_in_a_list_of_parts_is_no_part_of_the_answer():
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    deltas = [{"content": [thinking, {"type": "text", "text": "Ye"}]}, {"content": "s."}]
    assert assemble(*deltas).text == "Yes."


def test_a_closing_stop_does_not_hide_a_cut():
    stream = ChatStream()
    for finish in ("length", "stop", None):
        stream.add({"choices": [{"finish_reason": finish}]})
    assert stream.reply(1).stop_reason == "length"


def test_only_the_first_choice_is_read_and_the_last_usage_counts():
    stream = ChatStream()
    for index, total in enumerate([11, 50]):
        choice = {"index": index, "delta": {"content": str(index)}, "finish_reason": "stop"}
        usage = {"prompt_tokens": 10, "completion_tokens": 1, "total_tokens": total}
        stream.add({"choices": [choice], "usage": usage})
    assert (stream.reply(1).text, stream.reply(1).usage) == ("0", TokenUsage(10, 40))
