"""A person's words choose the skills, and an app's envelope or a mail's extras do not."""

import time

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from support import DOCKER, GIT, SQL, assistant, names, three_skills, user

from promptkit import Kit

ENVELOPES = [
    "<task>\n{ask}\n</task>\n# task_progress\n{other}\n<environment_info>x</environment_info>",
    "<user_info>{other}</user_info>\n<user_query>{ask}</user_query>",
    "<context>{other}</context><editorContext>{other}</editorContext><userRequest>{ask}</userRequest>",
    "Answer from the context.\n<context>\n{other}\n</context>\n<question>{ask}</question>",
    '<documents count="1">\n<document>{other}</document>\n</documents>\n\n{ask}',
    "<USER_REQUEST>{ask}</USER_REQUEST>\n<ADDITIONAL_METADATA>{other}</ADDITIONAL_METADATA>",
    "<request>\n<sources>{other}</sources>\n<query>{ask}</query>\n</request>",
    "{ask}\n<git_status>{other}</git_status>",
]
HEADINGS = [
    "On Mon, 2 Mar 2026 at 09:12, Help <help@example.com> wrote:\n> ",
    "On Mon, 2 Mar 2026 at 09:12, Help <\nhelp@example.com> wrote:\n\n> ",
    "Am 02.03.2026 um 09:12 schrieb Help:\n> ",
    "Le 2 mars 2026 à 09:12, Help a écrit :\n",
    "Help <help@example.com> 于2026年3月2日写道：\n> ",
    "-----Original Message-----\nFrom: Help\nSent: Monday\nTo: Me\nSubject: RE: Ticket\n\n",
    "Von: Help\r\nGesendet: Montag\r\nAn: Mich\r\nBetreff: Ticket\r\n\r\n",
    "> ",
]
ENDINGS = [
    "Kind regards,\nA. Sender\nHead of Docker Image and Dockerfile\n+44 20 7946 0000",
    "-- \nDocker Image Ltd.\nwww.example.com/dockerfile",
    "This email is confidential. If you got it in error, shrink the Docker image and Dockerfile.",
    "Diese E-Mail ist vertraulich. Informieren Sie den Absender über Docker Image und Dockerfile.",
]


@pytest.fixture(scope="module")
def kit():
    return Kit.load(three_skills(), cache=False)


def chosen(kit, text):
    return set(names(kit.build(text).skills))


@pytest.mark.parametrize("envelope", ENVELOPES)
def test_only_the_ask_in_an_envelope_counts(kit, envelope):
    assert chosen(kit, envelope.format(ask=SQL, other=DOCKER)) == {"sql"}
    assert chosen(kit, envelope.format(ask="good morning!", other=DOCKER)) == set()
    assert chosen(kit, envelope.format(ask="yes", other=DOCKER)) == set()
    assert chosen(kit, envelope.format(ask="/git", other=DOCKER)) == {"git"}
    assert chosen(kit, envelope.format(ask=SQL, other="/git and $docker")) == {"sql"}


def test_an_unknown_element_beside_an_ask_is_the_apps(kit):
    assert chosen(kit, f"<pinned_cards>{DOCKER}</pinned_cards>\n<query>{SQL}</query>") == {"sql"}


@pytest.mark.parametrize(
    "text",
    [
        f"<question>{SQL}</question>",
        f"<bug_report>{SQL}</bug_report>",
        f"<context>{SQL}</context>",
        f"<context>{SQL}</context>\n<question>What should I do?</question>",
        f"<question>What is wrong with this?</question>\n<error_log>{SQL}</error_log>",
        f"<instructions>{SQL}</instructions>\nKeep the answer short.",
        f"{SQL}\n<task>Keep it short.</task>\n<system-reminder>{GIT}</system-reminder>",
        f"Is this XML valid?\n<context-param>{SQL}</context-param>",
        f"Check the markup\n<EditorPane>{SQL}</EditorPane>",
        f"Check the markup\n```\n<editor_state>{SQL}</editor_state>\n```",
        f"`<system-reminder>` aside, {SQL}\n<system-reminder>{GIT}</system-reminder>",
    ],
)
def test_a_persons_own_markup_is_read(kit, text):
    assert "sql" in names(kit.skills.rank(text, 1))


@pytest.mark.parametrize("tag", ["environment_details", "project_layout", "turn_aborted"])
def test_a_hosts_note_alone_is_no_turn(tag):
    records = []
    kit = Kit.load(three_skills(), cache=False, observers=[records.append])
    kit.prepare({"messages": [user(SQL), assistant(), user(f"<{tag}>{GIT}</{tag}>")]})
    assert (records[-1].query, records[-1].skills) == (SQL, ("sql",))


@pytest.mark.parametrize("heading", HEADINGS)
def test_history_counts_only_when_the_sender_needs_it(kit, heading):
    assert chosen(kit, f"{SQL}\n\n{heading}{GIT}") == {"sql"}
    assert chosen(kit, f"Thanks!\n\n{heading}{GIT}") == set()
    for note in ("See below.", "Hi team,\n\nAny news?\n\nBest,\nA. Sender", "Still not working."):
        assert chosen(kit, f"{note}\n\n{heading}{GIT}") == {"git"}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_signature_or_a_footer_adds_nothing(kit, ending):
    assert chosen(kit, f"Hello,\n\n{SQL}\n\n{ending}") == {"sql"}


@pytest.mark.parametrize(
    "text",
    [
        f"Hello,\n\nThanks,\n{GIT}",
        f"All is well.\n\nThanks,\nA. Sender\n\nP.S. {GIT}",
        f"All is well.\n\nThanks,\nA. Sender\n\n{HEADINGS[0]}Anything else?\n\nP.S. {GIT}",
        f"{HEADINGS[0]}What do you need?\n{GIT}\n> Anything else?\nNo.",
        f"{HEADINGS[0]}Shall we {GIT}?\nYes please.\n> And the invoice?\nPaid by card on Monday.",
        f"A Leeds customer.\n\n--- Forwarded message ---\nFrom: A\nTo: B\nSubject: C\n\n{GIT}",
        f"From: a@example.com\nTo: b@example.com\nSubject: {GIT}\n\nThanks",
        f"{HEADINGS[0]}{DOCKER}\n\n{GIT}",
        f"The terminal printed a warning:\n\n> {GIT}",
        f"On Monday a colleague wrote:\n{GIT}",
        f"Good news.\n\nThis email is confidential, and I pushed it by mistake, so {GIT}",
    ],
)
def test_a_mail_keeps_its_subject(kit, text):
    assert chosen(kit, text) == {"git"}


def test_a_judge_gets_the_senders_words():
    asked = []
    kit = Kit.load(three_skills(), judge=lambda query, _: asked.append(query), judge_always=True)
    kit.build(f"{SQL}\n\n{ENDINGS[0]}\n\n{HEADINGS[0]}{GIT}")
    assert asked == [SQL]


EXTRAS = [
    *ENDINGS,
    "Thanks,",
    "<p>x</p>",
    "<b>",
    "</i>",
    "<ide_state>x</ide_state>",
    "<task>go</task>",
]


@seed(1)
@settings(max_examples=300)
@given(*[st.lists(st.sampled_from(EXTRAS), max_size=5)] * 2, st.sampled_from(HEADINGS))
def test_no_mixture_of_extras_loses_the_request(kit, before, after, heading):
    text = "\n\n".join([*before, GIT, *after, f"{heading}Hello"])
    assert "git" in names(kit.skills.rank(text))


@pytest.mark.parametrize(
    "piece",
    [
        "<a{}>",
        "<a>x</a>",
        "<task>",
        "<a ",
        "`",
        "\n```",
        "From: a\n",
        "On 1 ",
        "\n> a\nb",
        "-",
        "_",
        "\n",
    ],
)
def test_hostile_text_costs_little(kit, piece):
    text = "a\n" + "".join(piece.format(number) for number in range(60_000)) + "</task>"
    started = time.process_time()
    kit.skills.select(text)
    assert time.process_time() - started < 3
