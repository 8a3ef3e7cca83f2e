"""Jinja's sandbox, narrowed to an allow-list of syntax in which all work is counted."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextvars import copy_context
from itertools import islice
from traceback import walk_tb
from typing import Any, NamedTuple, cast

from jinja2 import StrictUndefined, TemplateSyntaxError, UndefinedError, meta, nodes, pass_context
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from promptkit._base.files import FileProblem
from promptkit.errors import suggest
from promptkit.syntax import operations
from promptkit.syntax.operations import check_length, fault, member, spend, weighed

MAX_TOKENS = 10_000
MAX_DEPTH = 40
# Each "$" may become a user's arguments afterwards.
_STEPS_FOR_A_PLACEHOLDER = 20

_ALLOWED = (
    *(nodes.Template, nodes.Output, nodes.TemplateData, nodes.If, nodes.For, nodes.Assign),
    *(nodes.Name, nodes.Const, nodes.List, nodes.Tuple, nodes.Dict, nodes.Pair, nodes.Keyword),
    *(nodes.Getattr, nodes.Getitem, nodes.Slice, nodes.Filter, nodes.Test, nodes.Call),
    *(nodes.CondExpr, nodes.Compare, nodes.Operand, nodes.And, nodes.Or, nodes.Not, nodes.Concat),
    *(nodes.Add, nodes.Sub, nodes.Mul, nodes.Div, nodes.FloorDiv, nodes.Mod, nodes.Neg, nodes.Pos),
)
_SPELT: Mapping[type, str] = {
    nodes.Pow: "**",
    nodes.AssignBlock: "set ... endset",
    nodes.CallBlock: "call",
    nodes.FilterBlock: "filter",
    nodes.FromImport: "import",
    nodes.NSRef: "namespace",
    nodes.Scope: "autoescape",
}


class Piece(NamedTuple):
    """Part of a rendered body: the author's own text, or what an expression wrote."""

    text: str
    is_value: bool


class _Value(str):
    """Jinja passes what it writes through `str`, and this tells a value apart after that."""

    def __str__(self) -> str:
        return self


def _written(value: Any) -> _Value:
    return _Value(weighed(value))


def _as_json(value: object) -> str | None:
    return None if isinstance(value, operations.Null) else str(value)


def _looped(items: Iterable[Any], steps_each: int) -> list[Any]:
    listed = list(items)
    spend(1 + len(listed) * steps_each)
    return listed


def _own_filter(function: Callable[..., Any]) -> Callable[..., Any]:
    return pass_context(lambda _, *arguments: function(*arguments))


_OWN_FILTERS: Mapping[str, Callable[..., Any]] = {
    "_written": _written,
    "_looped": _looped,
    "_weighed": weighed,
    "_member": member,
    "_method": operations.call_method,
    "_range": operations.call_range,
}


class _Environment(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(ImmutableSandboxedEnvironment.default_binop_table)

    def __init__(self) -> None:
        super().__init__(undefined=StrictUndefined, keep_trailing_newline=True, optimized=False)
        self.globals = {}
        self.tests = dict(operations.TESTS)
        self.filters = operations.FILTERS | {
            name: _own_filter(function) for name, function in _OWN_FILTERS.items()
        }
        self.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "default": _as_json}

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        operations.check_operands(operator, left, right)
        return weighed(super().call_binop(context, operator, left, right))

    def call_filter(self, name: str, *arguments: Any, **keywords: Any) -> Any:
        # `map` names its filter as text, which the check of the syntax cannot see.
        if name not in operations.FILTERS:
            raise fault('"map" names a filter that is not allowed.')
        return super().call_filter(name, *arguments, **keywords)

    def getitem(self, obj: Any, argument: Any) -> Any:
        """Filters look up their `attribute` through this."""
        return member(obj, argument, "an attribute that a filter names")


_ENVIRONMENT = _Environment()


class Compiled:
    """A checked template. It holds no request's values, so it can be shared.

    Raises:
        FileProblem: The template is faulty, with the line in `source`.
    """

    def __init__(self, source: str) -> None:
        check_length(len(source))
        try:
            if next(islice(_ENVIRONMENT.lex(source), MAX_TOKENS, None), None):
                raise fault(f"it has over the limit of {MAX_TOKENS:,} Jinja tokens. Split it.")
            tree = _ENVIRONMENT.parse(source)
            _check(tree, 0)
            tree = _Meter().visit(tree).set_environment(_ENVIRONMENT)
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

    def render(self, context: Mapping[str, Any]) -> list[Piece]:
        values = {
            name: _with_lists(context[name], name) for name in self.variables if name in context
        }
        try:
            return copy_context().run(lambda: list(self._pieces(values)))
        except Exception as error:  # A filter raises whatever Python does for the wrong values.
            frames = walk_tb(error.__traceback__)
            lines = [line for frame, line in frames if frame.f_code.co_filename == "<template>"]
            raise fault(_explained(error), lines[-1] if lines else 1) from error

    def _pieces(self, values: dict[str, Any]) -> Iterator[Piece]:
        operations.steps_left.set(operations.MAX_STEPS)
        characters = 0
        for text in self._template.generate(values):
            characters += len(text)
            check_length(characters)
            is_value = isinstance(text, _Value)
            if not is_value:
                spend(_STEPS_FOR_A_PLACEHOLDER * text.count("$"))
            yield Piece(text, is_value)


def _with_lists(value: Any, name: str) -> Any:
    """A snapshot holds tuples, which would print oddly and never equal a template's lists."""
    if value is None:
        return operations.Null(name=name)
    if isinstance(value, Mapping):
        return {key: _with_lists(item, f"{name}.{key}") for key, item in value.items()}
    return [_with_lists(item, name) for item in value] if isinstance(value, tuple) else value


def _explained(error: Exception) -> str:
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
    if not isinstance(node, _ALLOWED):
        name = _SPELT.get(type(node), type(node).__name__.lower())
        return f'"{name}" is not allowed. A template may use "if", "for", "set" and filters.'
    if isinstance(node, nodes.For) and node.recursive:
        return "a recursive loop is not allowed."
    if isinstance(node, nodes.Name) and node.name == "self":
        return 'the name "self" is not allowed.'
    if isinstance(node, nodes.Getattr) and node.attr.startswith("__"):
        return f'the attribute "{node.attr}" is not allowed.'
    if isinstance(node, nodes.Filter | nodes.Test | nodes.Call) and (
        node.dyn_args or node.dyn_kwargs
    ):
        return 'arguments after "*" or "**" are not allowed.'
    if isinstance(node, nodes.Filter | nodes.Test):
        is_filter = isinstance(node, nodes.Filter)
        kind, known = ("filter", operations.FILTERS) if is_filter else ("test", operations.TESTS)
        if node.name not in known:
            hint = suggest(node.name, sorted(known), cutoff=0.8)
            return f'the {kind} "{node.name}" is not allowed.{hint}'
    if isinstance(node, nodes.Call):
        called = node.node
        is_method = isinstance(called, nodes.Getattr) and called.attr in operations.METHODS
        is_range = isinstance(called, nodes.Name) and called.name == "range" and node.args
        if node.kwargs or not (is_method or is_range):
            return f'this call of "{_label(called)}" is not allowed. Use a filter.'
    return None


def _label(node: nodes.Node) -> str:
    """An expression as its author wrote it, as far as it is a plain path."""
    if isinstance(node, nodes.Getattr):
        return f"{_label(node.node)}.{node.attr}"
    if isinstance(node, nodes.Getitem):
        key = node.arg.value if isinstance(node.arg, nodes.Const) else _label(node.arg)
        return f"{_label(node.node)}[{key}]"
    return node.name if isinstance(node, nodes.Name) else "(...)"


def _through(name: str, value: nodes.Expr, *arguments: nodes.Expr) -> nodes.Filter:
    return nodes.Filter(value, name, list(arguments), [], None, None, lineno=value.lineno)


class _Meter(NodeTransformer):
    """Sends what Jinja would compile to bare Python through the operations that count steps."""

    def visit(self, node: nodes.Node, *_: Any, **__: Any) -> Any:
        if isinstance(node, nodes.Call):
            return self._call(node)
        label = nodes.Const(_label(node))
        self.generic_visit(node)
        if isinstance(node, nodes.Getattr):
            return _through("_member", node.node, nodes.Const(node.attr), label)
        if isinstance(node, nodes.Getitem):
            if isinstance(node.arg, nodes.Slice):
                return _through("_weighed", node)
            return _through("_member", node.node, node.arg, label)
        if isinstance(node, nodes.Output):
            node.nodes = [
                each if isinstance(each, nodes.TemplateData) else _through("_written", each)
                for each in node.nodes
            ]
        elif isinstance(node, nodes.For):
            size = sum(1 for _ in node.find_all(nodes.Node))
            node.iter = _through(
                "_looped", cast(nodes.Expr, node.iter), nodes.Const(1 + size // 10)
            )
        elif isinstance(node, nodes.Compare | nodes.Operand):
            node.expr = _through("_weighed", node.expr)
        elif isinstance(node, nodes.Pair):
            node.key = _through("_weighed", node.key)
        elif isinstance(node, nodes.Concat):
            node.nodes = [_through("_weighed", each) for each in node.nodes]
        return node

    def _call(self, node: nodes.Call) -> nodes.Filter:
        arguments = [self.visit(each) for each in node.args]
        if isinstance(node.node, nodes.Getattr):
            name = nodes.Const(node.node.attr)
            return _through("_method", self.visit(node.node.node), name, *arguments)
        return _through("_range", *arguments)
