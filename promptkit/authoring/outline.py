"""Find the sections of a prompt, whether it marks them with Markdown, tags, capitals or bold."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from promptkit._base.markdown import lines_with_code_flag

_LONGEST_HEADING, _MOST_TITLE_WORDS = 200, 8
_ATX = re.compile(r"(#{1,6}+)\s+(.+)|(#{2,6}+)(\w.*)")
RULE = re.compile(r"[-=_*~#─━═]{3,}")
_DECORATION = " \t#*_=-~[]【】:：─━═"
_NUMBER = re.compile(r"(?:(?:section|part) )?(?:\d+(?:\.\d+)*[.):]?|[IVX]+[.)]|[A-Z][.)]) +", re.I)
_BOLD = re.compile(r"(?:\d+[.)] +)?(?:\*\*[^*]+\*\*|__[^_]+__):?")
_RUN_IN = re.compile(r"([^:]{3,60}): +\S")
# Capitals also mark a shouted rule, a step or an aside, which belong to the section around them.
_NO_TITLE = re.compile(
    r"(?:never|always|do not|don.t|you|must|no|use|if|step|notes?|tip|warning|caution|example)\b"
    r"|(?:important|user|customer|assistant|agent|good|bad|q|a)$",
    re.I,
)
_OPENING_TAG = re.compile(r"\s*<([^\W\d][\w.:-]*+)([^<>]*+)>")
_CLOSING_TAG = re.compile(r"</([^\W\d][\w.: -]*+)>\s*+$")
_NAMING_ATTRIBUTE = re.compile(r"""\b(?:name|title|topic|id|type)=(?:"([^"]+)"|'([^']+)')""")
# These format or quote some text. They are no sections, and nor are the headings inside them.
_QUOTING_TAGS = frozenset(
    """a b i p br em strong code pre div span ul ol li table tr td th details summary blockquote
    example examples user assistant human input output thinking""".split()  # noqa: SIM905
)


class Section(NamedTuple):
    title: str
    # All of its lines, and those that lie between its heading or its tags.
    lines: range
    inside: range
    is_tagged: bool = False


class _Heading(NamedTuple):
    level: int
    title: str
    lines: range


class Outline:
    def __init__(self, text: str) -> None:
        flagged = list(lines_with_code_flag(text, nested=False))
        self.lines = [line for line, _ in flagged]
        self._is_code = [is_code for _, is_code in flagged]
        self._closing_lines = self._paired_tags()

    def text(self, lines: range) -> str:
        return "\n".join(self.lines[lines.start : lines.stop])

    def size(self, lines: range) -> int:
        return len(self.text(lines).strip())

    def sections(self, lines: range) -> list[Section]:
        """The outermost sections among these lines, in the one style that organises them."""
        tagged, free = self._tags_and_free_lines(lines)
        markdown, capitals, bold = (
            self._under_headings(lines, free, style)
            for style in (self._markdown, self._capitals, self._bold)
        )
        is_in_markdown = markdown and tagged and markdown[0].lines.start < tagged[0].lines.start
        is_mostly_tagged = self._covers_most(tagged, lines) and not is_in_markdown
        styles = [tagged] if is_mostly_tagged else [markdown, capitals, tagged, bold]
        organising = (each for each in styles if len(each) > 1 or self._covers_most(each, lines))
        return next(organising, markdown or tagged)

    def _covers_most(self, sections: list[Section], lines: range) -> bool:
        return 2 * sum(self.size(each.lines) for each in sections) > self.size(lines)

    def _paired_tags(self) -> dict[int, int]:
        """For each line that starts with a tag, the line that ends with its closing tag."""
        pairs, waiting = {}, defaultdict[str, list[int]](list)
        for number, line in enumerate(self.lines):
            if self._is_code[number]:
                continue
            if opening := _OPENING_TAG.match(line):
                waiting[opening[1].lower()].append(number)
            closing = _CLOSING_TAG.search(line)
            if closing and (opened := waiting[closing[1].split()[0].lower()]):
                pairs[opened.pop()] = number
        return pairs

    def _tags_and_free_lines(self, lines: range) -> tuple[list[Section], list[int]]:
        """The outermost tagged sections, and the lines outside all tags that could be headings."""
        tagged, free, number = [], [], lines.start
        while number < lines.stop:
            last = self._closing_lines.get(number, lines.stop)
            if last < lines.stop and (tag := _OPENING_TAG.match(self.lines[number])):
                if tag[1].lower() not in _QUOTING_TAGS:
                    whole, inside = range(number, last + 1), range(number + 1, last)
                    tagged.append(Section(self._tag_title(tag, inside), whole, inside, True))
                number = last
            elif not self._is_code[number] and len(self.lines[number].strip()) > 0:
                free.append(number)
            number += 1
        return tagged, free

    def _tag_title(self, tag: re.Match[str], inside: range) -> str:
        if named := _NAMING_ATTRIBUTE.search(tag[2]):
            return named[1] or named[2]
        first = next((self.lines[n].strip() for n in inside if self.lines[n].strip()), "")
        if own := re.fullmatch(r"<(?:title|name)>([^<]+)</\w+>", first):
            return own[1]
        if tag[1].lower() in ("section", "topic", "policy") and (heading := _ATX.fullmatch(first)):
            return _title(heading[2] or heading[4])
        words = tag[1] if "=" in tag[2] else tag[1] + tag[2]
        return re.sub(r"[_.-]|(?<=[a-z])(?=[A-Z])", " ", words).capitalize()

    def _under_headings(
        self, lines: range, free: list[int], style: Callable[[int], _Heading | None]
    ) -> list[Section]:
        outermost: list[_Heading] = []
        for heading in filter(None, map(style, free)):
            is_within = lines.start <= heading.lines.start and heading.lines.stop <= lines.stop
            if not is_within or (outermost and heading.lines.start < outermost[-1].lines.stop):
                continue
            if not outermost or heading.level <= outermost[-1].level:
                outermost.append(heading)
        ends = [*(each.lines.start for each in outermost[1:]), lines.stop]
        return [
            Section(each.title, range(each.lines.start, end), range(each.lines.stop, end))
            for each, end in zip(outermost, ends, strict=False)
        ]

    def _line(self, number: int) -> str:
        return self.lines[number].strip() if 0 <= number < len(self.lines) else ""

    def _markdown(self, number: int) -> _Heading | None:
        line, above, below = (self._line(number + step) for step in (0, -1, 1))
        if len(line) > _LONGEST_HEADING:
            return None
        if (found := _ATX.fullmatch(line)) and (title := _title(found[2] or found[4])):
            return _Heading(len(found[1] or found[3]), title, range(number, number + 1))
        # A title is underlined, or stands between two rules as a banner.
        is_banner = above == below and not self._is_code[number - 1]
        if RULE.fullmatch(below) and (is_banner or not above) and _is_title(line):
            lines = range(number - is_banner, number + 2)
            return _Heading(1 if below[0] == "=" else 2, _title(line), lines)
        return None

    def _capitals(self, number: int) -> _Heading | None:
        line = self._line(number)
        run_in = _RUN_IN.match(line)
        words = run_in[1] if run_in and not line.isupper() else line
        is_item = line.startswith(("- ", "* ", "• ", "|", "<", ">"))
        if is_item or not (words.isupper() and self._opens_a_paragraph(number, words)):
            return None
        # A paragraph that runs in from its title has no line that is a heading alone.
        return _Heading(1, _title(words), range(number, number + (words == line)))

    def _bold(self, number: int) -> _Heading | None:
        line = self._line(number)
        if _BOLD.fullmatch(line) and self._opens_a_paragraph(number, line):
            return _Heading(1, _title(line), range(number, number + 1))
        return None

    def _opens_a_paragraph(self, number: int, words: str) -> bool:
        above = self._line(number - 1)
        # Some prompts have no blank lines at all.
        is_apart = not above or RULE.fullmatch(above) or above.endswith((".", "!", "?", ">"))
        return bool(is_apart) and _is_title(words) and not _NO_TITLE.match(_title(words))


def _is_title(line: str) -> bool:
    if len(line) > _LONGEST_HEADING or line.startswith(("- ", "* ", "|")):
        return False
    title = _title(line)
    is_short = len(title) > 1 and len(title.split()) <= _MOST_TITLE_WORDS
    return is_short and not title.endswith((".", "!", ",", ";", "。")) and ": " not in title


def _title(heading: str) -> str:
    """Without its marks, its number and its shouting."""
    title = re.sub(r"<!--[^>]*+>|\*\*|`", "", heading).strip(_DECORATION)
    if number := _NUMBER.match(title):
        title = title[number.end() :].strip(_DECORATION)
    return title.capitalize() if title.isupper() and len(title) > 4 else title
