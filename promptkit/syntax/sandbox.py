"""Jinja's sandbox, narrowed to the syntax that the manual lists and to plain data."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, MappingView
from contextlib import suppress
from datetime import date, timedelta
from itertools import islice
from traceback import walk_tb
from typing import Any, cast

from jinja2 import (
    StrictUndefined,
    TemplateSyntaxError,
    Undefined,
    UndefinedError,
    meta,
    nodes,
    pass_context,
)
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from promptkit._base.files import FileProblem
from promptkit.errors import suggest
from promptkit.syntax import template_caps as caps
from promptkit.syntax.template_caps import capped, fault

MAX_TOKENS = 10_000
MAX_DEPTH = 40
# Each "$" of the author's may become a user's arguments afterwards.
_ITEMS_IN_A_PLACEHOLDER = 20

_ALLOWED_NODES = (
    *(nodes.Template, nodes.Output, nodes.TemplateData, nodes.If, nodes.For, nodes.Assign),
    *(nodes.Name, nodes.Const, nodes.List, nodes.Tuple, nodes.Dict, nodes.Pair, nodes.Keyword),
    *(nodes.Getattr, nodes.Getitem, nodes.Slice, nodes.Filter, nodes.Test, nodes.Call),
    *(nodes.CondExpr, nodes.Compare, nodes.Operand, nodes.And, nodes.Or, nodes.Not, nodes.Concat),
    *(nodes.Add, nodes.Sub, nodes.Mul, nodes.Div, nodes.FloorDiv, nodes.Mod, nodes.Neg, nodes.Pos),
)
# How an author writes a refused node, where its class's name does not say.
_SPELLINGS: Mapping[type, str] = {
    nodes.Pow: "**",
    nodes.AssignBlock: "set ... endset",
    nodes.CallBlock: "call",
    nodes.FilterBlock: "filter",
    nodes.FromImport: "import",
    nodes.NSRef: "namespace",
    nodes.Scope: "autoescape",
}
_FILTERS = (
    "abs", "capitalize", "count", "d", "default", "dictsort", "first", "float", "format", "int",
    "items", "join", "last", "length", "list", "lower", "map", "max", "min", "reject",
    "rejectattr", "replace", "reverse", "round", "select", "selectattr", "sort", "string", "sum",
    "title", "tojson", "trim", "truncate", "unique", "upper", "urlencode",
)  # fmt: skip
_REFUSED_TESTS = {"callable", "escaped", "filter", "sameas", "test"}
_METHODS = (
    "capitalize", "endswith", "get", "isoformat", "items", "keys", "lower", "split", "startswith",
    "strftime", "strip", "title", "upper", "values", "weekday",
)  # fmt: skip
_ATTRIBUTES: Mapping[type, tuple[str, ...]] = {
    date: ("year", "month", "day", "hour", "minute"),
    timedelta: ("days",),
    LoopContext: ("index", "index0", "revindex", "revindex0", "first", "last", "length"),
}
# These make nothing, so they need no cap. The first four also accept a missing value.
_UNCAPPED = ("default", "d", "defined", "undefined", "length", "count", "first", "last")


class _Value(str):
    """What an expression wrote, as opposed to the author's own text."""

    def __str__(self) -> str:
        # Jinja passes all that it writes through `str`, which would otherwise drop the class.
        return self


class _Null(Undefined):
    """A context's None. It is false and takes a default, but cannot be written as text."""

    __str__ = Undefined._fail_with_undefined_error

    def __eq__(self, other: object) -> bool:
        return other is None or isinstance(other, _Null)

    def __hash__(self) -> int:
        return hash(None)

    def __repr__(self) -> str:
        return "null"


def _with_caps(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    @pass_context
    def run(context: Context, value: Any, /, *arguments: Any, **keywords: Any) -> Any:
        # Looking up one key takes no longer in a large mapping.
        capped((None if name == "get()" else value, *arguments, *keywords.values()))
        caps.check_filter(name, value, arguments, keywords)
        result = context.call(function, value, *arguments, **keywords)
        if isinstance(result, Iterator | MappingView | range):
            result = list(islice(result, caps.MAX_ITEMS + 1))  # type: ignore[arg-type]
        # "tojson" gives Markup, which would escape whatever is added to it.
        return capped(str.__str__(result) if isinstance(result, str) else result)

    return function if name in _UNCAPPED else run


def _method(name: str) -> Callable[..., Any]:
    def call(value: Any, *arguments: Any) -> Any:
        result = getattr(value, name)(*arguments)
        return _Null() if result is None else result

    return call


def _looped(items: Iterable[Any], weight: int) -> list[Any]:
    listed = list(items)
    caps.count_items(1 + len(listed) * weight)
    return listed


class _Environment(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(ImmutableSandboxedEnvironment.default_binop_table)

    def __init__(self) -> None:
        # With the optimizer off, and a `finalize` that needs a context, compiling runs nothing.
        super().__init__(undefined=StrictUndefined, keep_trailing_newline=True, optimized=False)
        self.finalize = pass_context(lambda _, value: _Value(capped(value)))
        self.globals = {}
        tests: dict[str, Any] = {**self.tests, "none": lambda value: _Null() == value}
        self.tests = {name: _with_caps(name, tests[name]) for name in tests.keys() - _REFUSED_TESTS}
        filters = {name: self.filters[name] for name in _FILTERS}
        filters |= {f"{name}()": _method(name) for name in _METHODS} | {"range()": range}
        self.filters = {name: _with_caps(name, function) for name, function in filters.items()}
        self.filters |= {"_capped": capped, "_looped": _looped}
        self.policies["json.dumps_kwargs"] = {
            "ensure_ascii": False,
            "default": lambda value: None if isinstance(value, _Null) else str(value),
        }

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        caps.check_operator(operator, capped(left), capped(right))
        return capped(super().call_binop(context, operator, left, right))

    def call_filter(self, name: str, *arguments: Any, **keywords: Any) -> Any:
        # `map` names its filter as text, which the check of the syntax cannot see.
        if name not in _FILTERS:
            raise fault('"map" names a filter that is not allowed.')
        return super().call_filter(name, *arguments, **keywords)

    def getattr(self, obj: Any, attribute: str) -> Any:
        return self.getitem(obj, attribute, name=attribute)

    def getitem(self, obj: Any, argument: Any, name: str | None = None) -> Any:
        """A key, an item or a listed attribute. Only `name` gets into an error, never a value."""
        if isinstance(obj, Undefined):
            return obj  # This lets "a.b | default(...)" work when "a" is missing too.
        capped(argument)
        if isinstance(obj, dict | list | tuple | str):
            with suppress(LookupError, TypeError):
                found = obj[argument]
                return _Null(name=name) if isinstance(found, _Null) else found
        for kind, names in _ATTRIBUTES.items():
            if isinstance(obj, kind) and argument in names and hasattr(obj, argument):
                return getattr(obj, argument)
        return StrictUndefined(name=name)


_ENVIRONMENT = _Environment()


class Template:
    """A checked and compiled template. It holds no request's values, so it can be shared.

    Raises:
        FileProblem: The template is faulty, with the line in `source`.
    """

    def __init__(self, source: str) -> None:
        caps.check_length(len(source))
        try:
            if next(islice(_ENVIRONMENT.lex(source), MAX_TOKENS, None), None):
                raise fault(f"it has over the limit of {MAX_TOKENS:,} Jinja tokens. Split it.")
            tree = _ENVIRONMENT.parse(source)
            _check(tree, 0)
            tree = _AddCaps().visit(tree).set_environment(_ENVIRONMENT)
            self.variables = frozenset(meta.find_undeclared_variables(tree))
            self._template = _ENVIRONMENT.from_string(tree)
        except TemplateSyntaxError as error:
            message = (
                f"it is not valid Jinja ({str(error.message).rstrip('.')}). "
                "Put text that only looks like Jinja between {% raw %} and {% endraw %}."
            )
            raise fault(message, error.lineno) from error
        except (RecursionError, SyntaxError, ValueError) as error:
            raise fault("it is too deep or too intricate to compile. Simplify it.") from error

    def render(self, context: Mapping[str, Any], mark: str) -> tuple[str, list[str]]:
        """The author's text with `mark` wherever an expression wrote, and what each one wrote."""
        data = {name: _as_data(context[name], name) for name in self.variables if name in context}
        caps.items_left.set(caps.MAX_ITEMS)
        texts, values, characters = [], list[str](), 0
        try:
            for piece in self._template.generate(data):
                characters += len(piece)
                caps.check_length(characters)
                if isinstance(piece, _Value):
                    texts.append(mark)
                    values.append(piece)
                else:
                    caps.count_items(_ITEMS_IN_A_PLACEHOLDER * piece.count("$"))
                    texts.append(piece)
        except Exception as error:  # A filter raises whatever Python does for the wrong values.
            frames = walk_tb(error.__traceback__)
            lines = [line for frame, line in frames if frame.f_code.co_filename == "<template>"]
            raise fault(_message_for(error), lines[-1] if lines else 1) from error
        return "".join(texts), values


def _as_data(value: Any, name: str) -> Any:
    """A context holds tuples, which would print oddly and never equal a template's lists."""
    if value is None:
        return _Null(name=name)
    if isinstance(value, Mapping):
        return {key: _as_data(item, name) for key, item in value.items()}
    return [_as_data(item, name) for item in value] if isinstance(value, tuple) else value


def _message_for(error: Exception) -> str:
    """Python's own messages may quote a value, so only their type is passed on."""
    if isinstance(error, FileProblem):
        return str(error)
    if isinstance(error, UndefinedError):
        found = re.fullmatch(r"'(.+)' is undefined", str(error))
        missing = f'"{found[1]}"' if found else "an item that it reads"
        return f'the context lacks {missing}. Pass it, or add "| default(...)".'
    return f"a value does not suit what is done with it ({type(error).__name__})."


def _check(node: nodes.Node, depth: int, line: int = 1) -> None:
    line = node.lineno or line
    if depth > MAX_DEPTH:
        raise fault(f"it nests deeper than the limit of {MAX_DEPTH} levels. Flatten it.", line)
    if refusal := _refusal(node):
        raise fault(refusal, line)
    for child in node.iter_child_nodes():
        _check(child, depth + 1, line)


def _refusal(node: nodes.Node) -> str | None:
    if not isinstance(node, _ALLOWED_NODES):
        name = _SPELLINGS.get(type(node), type(node).__name__.lower())
        return f'"{name}" is not allowed. A template may use "if", "for", "set" and filters.'
    if isinstance(node, nodes.For) and node.recursive:
        return "a recursive loop is not allowed."
    if isinstance(node, nodes.Name) and node.name == "self":
        return 'the name "self" is not allowed.'
    if isinstance(node, nodes.Getattr) and node.attr.startswith("__"):
        return f'the attribute "{node.attr}" is not allowed.'
    if getattr(node, "dyn_args", None) or getattr(node, "dyn_kwargs", None):
        return 'arguments after "*" or "**" are not allowed.'
    if isinstance(node, nodes.Filter) and node.name not in _FILTERS:
        hint = suggest(node.name, _FILTERS, cutoff=0.8) or f" These are: {', '.join(_FILTERS)}."
        return f'the filter "{node.name}" is not allowed.{hint}'
    if isinstance(node, nodes.Test) and node.name not in _ENVIRONMENT.tests:
        hint = suggest(node.name, sorted(_ENVIRONMENT.tests), cutoff=0.8)
        return f'the test "{node.name}" is not allowed.{hint}'
    if isinstance(node, nodes.Call):
        is_method = isinstance(node.node, nodes.Getattr)
        name = getattr(node.node, "attr" if is_method else "name", "(...)")
        is_known = name in _METHODS if is_method else name == "range" and node.args
        if node.kwargs or not is_known:
            return f'this call of "{name}" is not allowed. Use a filter, or {", ".join(_METHODS)}.'
    return None


def _filtered(name: str, value: nodes.Expr, *arguments: nodes.Expr) -> nodes.Filter:
    return nodes.Filter(value, name, list(arguments), [], None, None, lineno=value.lineno)


class _AddCaps(NodeTransformer):
    """Puts a cap on the syntax for which Jinja's sandbox has no hook."""

    def visit(self, node: nodes.Node, *_: Any, **__: Any) -> Any:
        self.generic_visit(node)
        if isinstance(node, nodes.Call):
            # Calls become filters, so "order.items()" is the method and "order.items" the key.
            if isinstance(node.node, nodes.Getattr):
                return _filtered(f"{node.node.attr}()", node.node.node, *node.args)
            return _filtered("range()", *node.args)
        if isinstance(node, nodes.For):
            # A turn of a long body counts as several items.
            weight = 1 + sum(1 for _ in node.find_all(nodes.Node)) // 10
            node.iter = _filtered("_looped", cast(nodes.Expr, node.iter), nodes.Const(weight))
        elif isinstance(node, nodes.Compare | nodes.Operand):
            node.expr = _filtered("_capped", node.expr)
        elif isinstance(node, nodes.Pair):
            node.key = _filtered("_capped", node.key)
        elif isinstance(node, nodes.Concat):
            node.nodes = [_filtered("_capped", each) for each in node.nodes]
        elif isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Slice):
            return _filtered("_capped", node)
        return node
