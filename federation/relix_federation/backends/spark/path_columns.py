"""Partition columns and `filename` on Spark, as they are here. Spark's own reading would make 1 of month=01."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from sqlglot import exp

from relix_dialects.portable import Expr, identifier
from relix_dialects.templates import fill
from relix_dialects.types import MAX_DIGITS, Plain, ValueType
from relix_federation.core.errors import SourceError
from relix_federation.files.datasets.partitions import NULL_PARTITION, NULL_WORD, infer_type, is_of_type, parse_folder

_SPARK_TYPES: Mapping[ValueType, str] = {Plain.BOOLEAN: "BOOLEAN", Plain.DATE: "DATE", Plain.TIMESTAMP: "TIMESTAMP"}


@dataclass(frozen=True)
class PartitionColumn:
    name: str
    written: str  # as the folders spell it
    texts: frozenset[str]
    type: ValueType

    def agrees_with(self, spark_type: str) -> bool:
        """Whether Spark, having inferred this type, gives the values that we do."""
        if self.type is Plain.STRING:
            return spark_type == "string"
        return spark_type in {Plain.NUMBER: ("int", "bigint"), Plain.DATE: ("date",)}.get(self.type, ())  # type: ignore[arg-type]

    def value(self) -> Expr:
        """Spark prunes files by a filter on their paths too."""
        pattern = f"(?s).*/\\Q{self.written}\\E=([^/]*)/"
        folder = fill("f_REGEXP_EXTRACT($path, $pattern, 1)", path=_file_path(), pattern=pattern)
        text = fill("f_NULLIF($folder, $null)", folder=folder, null=NULL_PARTITION)
        text = fill("f_NVL(f_TRY_URL_DECODE(f_REPLACE($text, '+', '%2B')), $again)", text=text, again=text.copy())
        if self.type is Plain.STRING:
            return text
        text = fill("f_NULLIF($text, $null)", text=text, null=NULL_WORD)
        return exp.Cast(this=self._guard_places(text), to=exp.Var(this=self._spark_type()))

    @property
    def _scale(self) -> int:
        return max((len(each.partition(".")[2]) for each in self.texts), default=0)

    def _spark_type(self) -> str:
        if self.type is not Plain.NUMBER:
            return _SPARK_TYPES[self.type]
        is_long = self._scale == 0 and all(len(each) <= 18 for each in self.texts)
        return "BIGINT" if is_long else f"DECIMAL({MAX_DIGITS}, {self._scale})"

    def _guard_places(self, text: Expr) -> Expr:
        """Makes the cast fail on a value that it would round, such as that of a folder which was added later."""
        places = self._scale if self.type is Plain.NUMBER else 6
        pattern = rf"^(.*\.[0-9]{{{places}}}0*[1-9].*)$"
        return fill("f_REGEXP_REPLACE($text, $pattern, $marked)", text=text, pattern=pattern, marked="too fine: $1")


def _file_path() -> Expr:
    """Spark gives it as a URL."""
    return fill("f_URL_DECODE(f_REPLACE(_metadata.file_path, '+', '%2B'))")


def filename() -> Expr:
    return fill("f_REGEXP_REPLACE($path, '^file:/+', '/')", path=_file_path())


def find_partitions(urls: Sequence[str], written: str, types: Mapping[str, ValueType]) -> list[PartitionColumn]:
    """The partition columns of the files that Spark lists at a path. `types` are those that are known already."""
    spelled_out = set(unquote(written).split("/")) | set(written.split("/"))
    depth = len([each for each in re.split(r"[*?[]", written)[0].partition("://")[2].split("/")[1:-1] if each])
    layouts: dict[tuple[str, ...], str] = {}
    texts: dict[str, set[str]] = {}
    for folder, url in {url.rpartition("/")[0]: url for url in urls}.items():
        parts = [each for each in unquote(urlsplit(folder).path).split("/") if each][depth:]
        named = {part: found for part in parts if part not in spelled_out and (found := parse_folder(part))}
        layouts.setdefault(tuple(part.partition("=")[0] for part in named), url)
        for part, (_, text) in named.items():
            texts.setdefault(part.partition("=")[0], set()).update(() if text is None else [text])
    if len(layouts) > 1:
        first, second = ("/".join(unquote(url).split("/")[-2:]) for url in list(layouts.values())[:2])
        raise SourceError(f"Spark cannot read {first} and {second} as one table: their folders name other columns")
    found_columns = []
    for key, values in texts.items():
        known = types.get(unquote(key).lower(), Plain.ANY)
        is_known = known in (Plain.STRING, Plain.NUMBER, *_SPARK_TYPES) and is_of_type(values - {NULL_WORD}, known)
        found_columns.append(
            PartitionColumn(unquote(key), key, frozenset(values), known if is_known else infer_type(values))
        )
    return found_columns


def select_list(columns: Mapping[str, Expr]) -> list[Expr]:
    return [exp.Star(), *(exp.Alias(this=value, alias=identifier(name)) for name, value in columns.items())]
