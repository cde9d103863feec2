"""The base of every tree node, and the walks over them. All walks are loops, so depth costs nothing."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import FrozenInstanceError, dataclass, field, make_dataclass
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, dataclass_transform

from relix.errors import Span
from relix_dialects.checkpoints import checkpoint

T = TypeVar("T")
R = TypeVar("R")

# With these, the `__init__` of a dataclass calls `__post_init__`, and no docstring is worked out for it.
_TWIN = {"__post_init__": None, "__doc__": "A node's fields."}


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def node(cls: type[T]) -> type[T]:
    """Declares a node class: frozen, printed, compared and hashed by `Node`.

    Generating methods is most of what a dataclass costs to import, so `__init__` waits for the first node.
    """

    def first_init(self: T, *values: Any, **named: Any) -> None:
        fields = [(each.name, each.type, copy.copy(each)) for each in dataclasses.fields(cls)]  # type: ignore[arg-type]
        twin = make_dataclass(cls.__name__, fields, namespace=_TWIN, frozen=True, eq=False, repr=False)
        cls.__init__ = vars(twin)["__init__"]  # type: ignore[method-assign]
        cls.__init__(self, *values, **named)

    cls.__init__ = first_init  # type: ignore[method-assign,assignment]
    cls.__doc__ = cls.__doc__ or cls.__name__
    return dataclass(init=False, repr=False, eq=False)(cls)


@node
class Node:
    """An immutable value. Equality is by structure and ignores where the text stood."""

    # What a name is bound to counts for equality, but walks do not enter it.
    is_symbol: ClassVar[bool] = False

    span: Span | None = field(default=None, compare=False, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        # The parts are hashed already, so this never recurses.
        self.__dict__["_hash"] = hash((type(self), *self._values()))

    if not TYPE_CHECKING:  # a type checker would take these to allow any attribute

        def __setattr__(self, name, value=None):
            raise FrozenInstanceError(f"cannot change the field {name!r} of a node")

        __delattr__ = __setattr__

    def __repr__(self) -> str:
        shown = (f"{each.name}={getattr(self, each.name)!r}" for each in dataclasses.fields(self) if each.repr)
        return f"{type(self).__qualname__}({', '.join(shown)})"

    def _values(self) -> list[Any]:
        return [self.__dict__[name] for name in _compared_fields(self)]

    def __hash__(self) -> int:
        return self.__dict__["_hash"]  # type: ignore[no-any-return]

    def __eq__(self, other: object) -> bool:
        return self is other or (type(other) is type(self) and hash(other) == hash(self) and _are_equal(self, other))

    def __reduce__(self) -> tuple[Any, ...]:
        """The fields, and the marks that analysis left. A hash holds in one process only."""
        fields = {each.name for each in dataclasses.fields(self)}
        kept = {k: v for k, v in vars(self).copy().items() if k in fields or k == "_heading" or type(v) is bool}
        return _unpickle, (type(self), kept)

    @cached_property
    def children(self) -> tuple[Node, ...]:
        """The nodes in this one's fields, in field order."""
        parts = [part for value in self._values() for part in (value if type(value) is tuple else (value,))]
        return tuple(filter(_is_child, parts))

    def map_children(self, change: Callable[[Any], Node]) -> Self:
        """This node with `change` applied to each child; the same object if nothing changes."""
        changed: dict[str, Any] = {}
        for name in _compared_fields(self):
            old = self.__dict__[name]
            if type(old) is tuple:
                parts = tuple(change(part) if _is_child(part) else part for part in old)
                if any(new is not part for new, part in zip(parts, old, strict=True)):
                    changed[name] = parts
            elif _is_child(old) and (new := change(old)) is not old:
                changed[name] = new
        return self.replace(**changed) if changed else self

    def replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)


def _unpickle(cls: type[Node], attributes: dict[str, Any]) -> Node:
    made = object.__new__(cls)
    made.__dict__.update(attributes)
    made.__post_init__()
    return made


def _is_child(value: object) -> bool:
    return isinstance(value, Node) and not value.is_symbol


_COMPARED: dict[type, tuple[str, ...]] = {}


def _compared_fields(of: Node) -> tuple[str, ...]:
    if type(of) not in _COMPARED:
        _COMPARED[type(of)] = tuple(each.name for each in dataclasses.fields(of) if each.compare)
    return _COMPARED[type(of)]


def _are_equal(left: object, right: object) -> bool:
    pending = [(left, right)]
    seen: set[tuple[int, int]] = set()
    while pending:
        a, b = pending.pop()
        if a is b:
            continue
        if isinstance(a, Node):
            if type(b) is not type(a) or hash(a) != hash(b):
                return False
            if (id(a), id(b)) not in seen:
                seen.add((id(a), id(b)))
                pending.extend(zip(a._values(), b._values(), strict=True))
        elif type(a) is tuple:
            if type(b) is not tuple or len(a) != len(b):
                return False
            pending.extend(zip(a, b, strict=True))
        elif a != b:
            return False
    return True


children_of: Callable[[Any], Sequence[Any]] = attrgetter("children")


def postorder(root: T, below: Callable[[T], Iterable[T]] = children_of) -> Iterator[T]:
    """Each object under `root` once, after everything `below` it, left to right."""
    seen = {id(root): root}
    stack = [(root, iter(below(root)))]
    while stack:
        for child in stack[-1][1]:
            if id(child) not in seen:
                seen[id(child)] = child
                if under := below(child):
                    stack.append((child, iter(under)))
                    break
                yield child
        else:
            checkpoint()
            yield stack.pop()[0]


def fold(root: T, visit: Callable[[T, list[R]], R], below: Callable[[T], Iterable[T]] = children_of) -> R:
    """Computes bottom-up: `visit` gets each node with the results for what is `below` it."""
    results: dict[int, R] = {}
    for each in postorder(root, below):
        results[id(each)] = visit(each, [results[id(child)] for child in below(each)])
    return results[id(root)]


N = TypeVar("N", bound=Node)


def transform(root: N, visit: Callable[[Node], Node], below: Callable[[Any], Iterable[Any]] = children_of) -> N:
    """Rebuilds bottom-up: `visit` gets each node with its children already replaced. Sharing is kept."""
    new: dict[int, Node] = {}
    for each in postorder(root, below):
        new[id(each)] = visit(each.map_children(lambda child: new.get(id(child), child)))
    return new[id(root)]  # type: ignore[return-value]


def derive_cached(root: N, key: str, visit: Callable[[N], R], below: Callable[[N], Iterable[N]] = children_of) -> R:
    """Derives a node's property from the nodes `below` it: computed once, bottom-up, and cached on the node."""
    if key not in root.__dict__:
        for each in postorder(root, lambda parent: [child for child in below(parent) if key not in child.__dict__]):
            each.__dict__[key] = visit(each)
    return root.__dict__[key]  # type: ignore[no-any-return]
