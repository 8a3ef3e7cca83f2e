"""Divide one long prompt into the part that every request needs, and a part for each topic."""

import re
from collections.abc import Collection, Iterator

from attrs import define, field

from promptkit.authoring.outline import RULE, Outline, Section
from promptkit.errors import ConfigError, suggest
from promptkit.rendering.budget import estimate_tokens
from promptkit.syntax.values import kebab_case

# A longer section is divided at its subsections.
_LARGE_TOKENS = 1500
_DEEPEST = 8

_MARK = re.compile(r"[(\[]always[)\]]?\W*+$|^\s*<[^<>]*\salways(?:=\W?(?:true|yes)\W?)?[\s>]", re.I)
_COMMENT_MARK = re.compile(r"<!--\s*+always\s*+-->", re.I)
# A title of these words alone is about the assistant, and not about what a user may ask.
_GENERAL_WORDS = frozenset(
    """about absolute additional ai all always and answer answering approach are assistant avoid
    background basic behavior behavioral behaviour behavioural trait
    bot boundary brand character closing communication company
    compliance conduct confidentiality constraint content context conversation core critical do
    don done escalate escalation ethic example final for format formatting general global goal
    golden greeting ground guidance guideline handoff hard how human identity important instruction
    intro introduction key language legal length limit limitation main mission must never not note
    objective of off operating other our out output overview persona personality principle privacy
    prohibited prompt purpose remember reminder reply requirement respond response responsibility
    restriction role rule s scope security should speak standard style summary system t task the
    thing to tone topic ts universal us value voice we what when who write writing you
    your""".split()  # noqa: SIM905
)
# A rule of this kind must not wait for a request that names it.
_PROTECTIVE = re.compile(r"\b(?:safety|guardrails?|emergenc(?:y|ies)|safeguarding)\b", re.I)
_FOR_EVERY_REPLY = re.compile(
    r"\b(?:(?:in|to|for|end|start|begin) (?:every|all(?: your)?) "
    r"(?:repl(?:y|ies)|answers?|responses?|conversations?)\b(?! about| on)"
    r"|(?:whatever|regardless of) the (?:topic|subject))",
    re.I,
)
# A title that only gathers topics.
_GATHERING = re.compile(
    r"(?:\w+ )?(?:policies|procedures|topics|knowledge(?: base)?|faqs?|playbooks?|scenarios"
    r"|workflows|reference|use cases|asked questions)(?: (?:and|&) \w+)?",
    re.I,
)
_INTRODUCTION = re.compile(
    r"(?:^|[.>] ?)[ *]*+(?:You(?: are|.re) (?:an?\b|the\b|[A-Z{*])"
    r"|Your (?:role|job|name) |Act as )",
    re.M,
)
_TITLE_OF_A_PROMPT = re.compile(r"\b(?:assistant|bot|chatbot|agent|prompt|support)$", re.I)
_LAST_WORDS = re.compile(r"\W*+(?:remember|finally|above all|in all cases|always remember)\b", re.I)
_TAG = re.compile(r"<[^<>]*+>")


@define(eq=False)
class Part:
    """The text of one skill to be."""

    title: str
    # The titles of the sections in it or, for a topic, of its subsections.
    headings: list[str] = field(factory=list)
    # The topic whose opening words hold for this one too.
    needs: "Part | None" = None
    # The title of the topic that it was divided from.
    within: str = ""
    spans: list[range] = field(factory=list)
    text: str = ""


def split_prompt(
    text: str, always: Collection[str] = (), topics: Collection[str] = ()
) -> tuple[Part, list[Part]]:
    """The general part, whose text may be empty, and the topics. Each line goes to one of them.

    `always` and `topics` are the titles of sections that the user has placed.

    Raises:
        ConfigError: The prompt has no sections to divide, or none with a title that was given.
    """
    splitter = _Splitter(Outline(text), always, topics)
    splitter.run()
    for title in (*always, *topics):
        if kebab_case(title) not in map(kebab_case, splitter.titles):
            raise ConfigError(f'No section is titled "{title}".{suggest(title, splitter.titles)}')
    if len(splitter.titles) < 2:
        raise ConfigError(
            "Found no structure in the prompt. It needs two or more sections under Markdown "
            "headings, XML tags or headings in capitals, and outside code fences. Put a heading "
            'such as "## Refunds" above each topic.'
        )
    if not splitter.topics:
        raise ConfigError(
            "Every section seems to apply to all requests, so there is nothing to split. Name "
            f"those that do not with --topic TITLE. They are: {', '.join(splitter.titles[:20])}."
        )
    return splitter.general, splitter.topics


class _Splitter:
    def __init__(self, outline: Outline, always: Collection[str], topics: Collection[str]) -> None:
        self.general, self.topics, self.titles = Part("General"), list[Part](), list[str]()
        self._outline = outline
        self._always, self._named = {*map(kebab_case, always)}, {*map(kebab_case, topics)}
        self._whole = range(self._start_of_last_words())
        self._size = outline.size(self._whole)
        # Headings with no text of their own, which go with the section that follows.
        self._bare: list[range] = []

    def run(self) -> None:
        outline = self._outline
        sections = outline.sections(self._whole)
        self.general.spans += _outside(sections, self._whole)
        for section in sections:
            self._place(section, 0, None, "")
        self.general.spans += [*self._bare, range(self._whole.stop, len(outline.lines))]
        general = "\n".join(map(outline.text, self.general.spans)).strip()
        if self.topics and general.startswith("#") and "\n" not in general:
            # A title alone makes no skill.
            self.topics[0].spans += self.general.spans
            self.general.spans = []
        for part in (self.general, *self.topics):
            texts = (outline.text(span) for span in _joined(part.spans))
            part.text = "\n\n".join(_without_blank_edges(each) for each in texts if each.strip())

    def _start_of_last_words(self) -> int:
        """A closing paragraph stands in the last section, but may speak of them all.

        It does if it begins like "Remember: ...", or if a rule sets it apart.
        """
        outline, lines = self._outline, self._outline.lines
        end = max((n + 1 for n, line in enumerate(lines) if line.strip()), default=0)
        start = max((n + 1 for n in range(end) if not lines[n].strip()), default=0)
        paragraph, above = outline.text(range(start, end)), outline.text(range(start)).rstrip()
        if "</" in paragraph or "```" in paragraph or outline.sections(range(start, end)):
            return len(lines)
        is_set_apart = RULE.fullmatch(above.rpartition("\n\n")[2].strip())
        is_a_reminder = above.endswith((".", "!", "?")) and _LAST_WORDS.match(paragraph)
        return start if is_set_apart or is_a_reminder else len(lines)

    def _place(self, section: Section, depth: int, needs: Part | None, within: str) -> None:
        """Give the section's lines to the general part, to a topic, or to several topics."""
        outline, is_first = self._outline, not self.titles
        self.titles.append(section.title)
        inner = outline.sections(section.inside) if depth < _DEEPEST else []
        # A paragraph that runs in from its title finds itself.
        inner = [each for each in inner if each.lines != section.lines]
        own = _outside(inner, section.lines)
        is_named = kebab_case(section.title) in self._named
        is_opening = self._is_opening(section, outline.text(own[0]))
        # With no words of their own, a prompt's title and a pair of tags frame all the rest.
        frame = self.general.spans if is_first or section.is_tagged else self._bare

        if not is_named and self._is_policy(section, own):
            self._keep(section)
        elif self._is_divided(section, inner):
            is_whole_prompt = is_first and self._share(section) > 0.5
            is_container = (
                is_opening or is_whole_prompt or _is_general(section) or _gathers(section)
            )
            is_topic = is_named or not is_container
            if not self._has_words(section, own):
                frame += own
            elif is_topic:
                needs = self._add(Part(section.title, [], needs, within), own)
            else:
                self.general.spans += own
            for each in inner:
                self._place(each, depth + 1, needs, section.title if is_topic else within)
        elif not self._has_words(section, [section.lines]):
            frame.append(section.lines)
        elif not is_named and (is_opening or self._applies_to_all(section)):
            self._keep(section)
        else:
            headings = [each.title for each in inner]
            self._add(Part(section.title, headings, needs, within), [section.lines])

    def _share(self, section: Section) -> float:
        return self._outline.size(section.lines) / self._size

    def _is_opening(self, section: Section, text: str) -> bool:
        if self.topics:
            return False
        is_at_top = len(self.titles) == 1 and not self._outline.size(range(section.lines.start))
        has_title = is_at_top and _TITLE_OF_A_PROMPT.search(section.title)
        return bool(has_title or _INTRODUCTION.search(text))

    def _is_policy(self, section: Section, own: list[range]) -> bool:
        """Whether all of it is always sent, with any subsections."""
        if self._is_marked(section, own[0]):
            return True
        # The title of a whole prompt may name its trade, as in "Fire safety shop".
        return bool(_PROTECTIVE.search(section.title)) and self._share(section) <= 0.5

    def _is_divided(self, section: Section, inner: list[Section]) -> bool:
        """Whether each of its subsections is placed by itself."""
        is_general = _is_general(section)
        if any(kebab_case(each.title) in self._named for each in inner):
            return True
        if not is_general and any(self._is_marked(each, each.lines) for each in inner):
            return True
        # A section that is most of the prompt holds its topics.
        if inner and self._share(section) > (0.5 if is_general or len(inner) > 2 else 0.8):
            return True
        is_large = estimate_tokens(self._outline.text(section.lines)) > _LARGE_TOKENS
        return len(inner) > 1 and (_gathers(section) or (is_large and not is_general))

    def _is_marked(self, section: Section, lines: range) -> bool:
        """As always sent: by the caller, in its heading, or by a comment among these lines."""
        heading = self._outline.lines[section.lines.start][:300]
        has_mark = _MARK.search(heading) or _COMMENT_MARK.search(self._outline.text(lines))
        return bool(has_mark) or kebab_case(section.title) in self._always

    def _applies_to_all(self, section: Section) -> bool:
        text = self._outline.text(section.lines)
        return _is_general(section) or bool(_FOR_EVERY_REPLY.search(text))

    def _has_words(self, section: Section, spans: list[range]) -> bool:
        """Whether these lines of the section hold more than its heading or its tags."""
        start = section.lines.start if section.is_tagged else section.inside.start
        lines = (self._outline.lines[n] for span in spans for n in span if n >= start)
        return any(re.search(r"[^\W_]", _TAG.sub("", line)) for line in lines)

    def _add(self, part: Part, spans: list[range]) -> Part:
        part.spans, self._bare = [*self._bare, *spans], []
        self.topics.append(part)
        return part

    def _keep(self, section: Section) -> None:
        self.general.spans += [*self._bare, section.lines]
        self.general.headings.append(section.title)
        self._bare = []


def _is_general(section: Section) -> bool:
    words = re.findall(r"[^\W\d_]+", section.title.lower())
    forms = ((word, word.removesuffix("s"), word.removesuffix("ies") + "y") for word in words)
    return bool(words) and not any(map(_GENERAL_WORDS.isdisjoint, forms))


def _gathers(section: Section) -> bool:
    return bool(_GATHERING.fullmatch(section.title))


def _outside(sections: list[Section], lines: range) -> list[range]:
    starts = [lines.start, *(each.lines.stop for each in sections)]
    stops = [*(each.lines.start for each in sections), lines.stop]
    return [*map(range, starts, stops)]


def _joined(spans: list[range]) -> Iterator[range]:
    """In order, with neighbours as one, so that the text between them stays as it was."""
    start = stop = 0
    for span in sorted(filter(None, spans), key=lambda span: span.start):
        if span.start != stop:
            yield range(start, stop)
            start = span.start
        stop = span.stop
    yield range(start, stop)


def _without_blank_edges(text: str) -> str:
    """The first line keeps its indent."""
    first = len(text) - len(text.lstrip())
    return text[text.rfind("\n", 0, first) + 1 :].rstrip()
