"""The IR report: a model's symbols, relationships and trees, in 80 columns."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from relix.algebra.heading import Heading
from relix.algebra.relations import Name, Rel, TableDef, View
from relix.algebra.scalars import ScalarDef
from relix.algebra.statements import Namespace, Relate, RelationshipEnd
from relix.algebra.symbols import RelationSymbol
from relix.analysis.declarations.environment import SYSTEM
from relix.analysis.declarations.namespaces import DEFAULT_NAMESPACE
from relix.analysis.declarations.relationships import relationships
from relix.analysis.introspection.system_names import SystemResolver
from relix.analysis.introspection.system_rows import heading_of_symbol
from relix.analysis.introspection.tree_drawing import draw_tree
from relix.analysis.labels import kind_of, label_of, written_inputs
from relix.errors import AnalysisError, did_you_mean
from relix.syntax.render.statements import bounds_text

ListedSymbol = RelationSymbol | ScalarDef | TableDef

_WIDTH = 80
_RULE = "═" * _WIDTH
_LEGEND = """\
  kind: SRC=source  INL=inline  SYS=system  QR=view  DB=database
        FN=function  TVF=table-fn  LIT=truth-literal
  type: N=number  S=string  B=boolean  ?=any  [x]=array  {…}=struct
        D=date  T=time  TS=timestamp  DUR=duration
  mat:  [bag]=bag  [set]=dedup-set  [sort]=sorted  (stream=no label)
"""


def ir_report(system: SystemResolver, names: Iterable[str] | None, queries: Sequence[tuple[str, Rel]]) -> str:
    subject = system.subject
    relations = [symbol for symbol, _ in subject.relations()]
    listed: list[ListedSymbol] = [*relations, *subject.definitions(), *system.symbols()]
    if names is not None:
        relations = _select_relations(relations, names)
        listed = list(relations)
    views = sorted((each for each in relations if isinstance(each, View)), key=lambda view: view.name.lower())
    edges = [_edge(edge) for edge, _ in relationships(subject.environment)]
    namespaces = (each.name for each in subject.environment.statements if isinstance(each, Namespace))

    lines = [_RULE, f"RELIX IR  namespace={next(namespaces, DEFAULT_NAMESPACE)}", _RULE, *_LEGEND.splitlines(), ""]
    lines += [_bar("SYMBOLS"), *_symbols(listed), ""]
    if edges:
        lines += [_bar("RELATIONSHIPS"), *edges, ""]
    if views:
        lines.append(_bar("EXPRESSION TREES"))
    for view in views:
        lines += [f"{view.name} [QR]  {_detail(view)}", *_tree(view.body, "  "), ""]
    if queries:
        lines.append(_bar("ROOT QUERIES"))
    for label, tree in queries:
        named = isinstance(tree, Name) and tree.parts == (label,)
        lines += [f"  query {label_of(tree)}"] if named else ["  query {", *_tree(tree, "    "), "  }"]
    return "".join(f"{line if len(line) <= _WIDTH else line[: _WIDTH - 1] + '…'}\n" for line in (*lines, _RULE))


def _select_relations(relations: list[RelationSymbol], names: Iterable[str]) -> list[RelationSymbol]:
    known = {each.name.lower(): each.name for each in relations}
    wanted = set()
    for name in names:
        if name.lower() not in known:
            raise AnalysisError(f"unknown relation '{name}'", hint=did_you_mean(name, known.values()))
        wanted.add(name.lower())
    return [each for each in relations if each.name.lower() in wanted]


def _bar(title: str) -> str:
    return f"── {title} ".ljust(_WIDTH, "─")


def _symbols(symbols: list[ListedSymbol]) -> list[str]:
    named = sorted(((s.name.removeprefix(f"{SYSTEM}."), s) for s in symbols), key=lambda pair: pair[0].lower())
    width = max((len(name) for name, _ in named), default=0)
    return [f" {name:<{width}}  {kind_of(symbol):<3}  {_detail(symbol)}" for name, symbol in named] or ["  (none)"]


def _detail(symbol: ListedSymbol) -> str:
    if isinstance(symbol, RelationSymbol):
        return _columns(heading_of_symbol(symbol))
    parameters = [f"{each.name}:{each.type.code}" for each in symbol.parameters]
    for each in symbol.relations if isinstance(symbol, TableDef) else ():
        parameters.insert(each.place, f"{each.name}:relation{each.heading.code}")
    return f"({', '.join(parameters)})→{symbol.returns.code if isinstance(symbol, ScalarDef) else 'relation'}"


def _columns(heading: Heading) -> str:
    if heading.open:
        return "(schema unresolved)"
    return "  ".join(f"{column.name}:{column.type.code}" for column in heading.columns) or "(no columns)"


def _edge(edge: Relate) -> str:
    def end(each: RelationshipEnd) -> str:
        return f"{'.'.join(each.relation)}({', '.join(each.columns)}){bounds_text(each)}"

    reverse = "" if edge.reverse is None else f' / "{edge.reverse}"'
    return f' "{edge.name}"{reverse}  {end(edge.source)} {"↔" if edge.symmetric else "→"} {end(edge.target)}'


def _tree(root: Rel, indent: str) -> Iterator[str]:
    def tagged(relation: Rel) -> str:
        materialization = relation.materialization
        return label_of(relation) + ("" if materialization == "stream" else f"  [{materialization}]")

    return (indent + line for line in draw_tree(root, tagged, written_inputs).splitlines())
