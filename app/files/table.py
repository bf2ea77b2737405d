"""Any tabular file as text cells under a header, with each row's number in the file."""

import csv
import io
import re
import zipfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from gamesweep.sim.errors import GamesweepError, unknown

MOST_BYTES, MOST_CELLS, HEAD_ROWS = 500 * 2**20, 10**8, 50
SEPARATORS = (",", ";", "\t", "|")
BLANKS = ("", "-", ".", "na", "n/a", "#n/a", "nan", "null", "none")


def plain(name: str) -> str:
    """A header without its letter case, padding and word breaks."""
    return re.sub(r"[\s_]+", "", name).casefold()


@dataclass(frozen=True)
class Table:
    name: str
    cells: pd.DataFrame  # text, indexed by row number
    separator: str = ""

    def error(self, row: object, cause: str) -> GamesweepError:
        return GamesweepError(f"{self.name}, row {row}: {cause}")

    @cached_property
    def _headers(self) -> dict[str, list[str]]:
        headers: dict[str, list[str]] = {}
        for header in self.cells.columns:
            headers.setdefault(plain(header), []).append(header)
        return headers

    def find(self, name: str) -> str | None:
        """The column of this name, whatever its case. oTree's prefix `player.` may be left out."""
        found = self._headers.get(plain(name)) or self._headers.get(plain(f"player.{name}"), [])
        found = [header for header in found if header == name] or found
        if len(found) > 1:
            raise GamesweepError(f"{self.name} has {len(found)} columns called {name}; rename all but one")
        return found[0] if found else None

    def column(self, name: str, key: str) -> str:
        if (header := self.find(name)) is None:
            raise GamesweepError(f"{self.name}: {unknown(f'the column {name}', name, self.cells.columns)} ({key})")
        return header

    def is_synthetic(self) -> bool:
        """By the file's name, or by the column that gamesweep adds to what it derives from synthetic data."""
        source = self.find("source")
        return "synthetic" in self.name.casefold() or bool(source and (self.cells[source] == "synthetic").any())

    def only(self, rows: np.ndarray) -> "Table":
        return replace(self, cells=self.cells.loc[rows])

    def numbers(self, names: Sequence[str]) -> pd.DataFrame:
        """Columns of finite numbers, with nan for blanks. They share one decimal mark, point or comma."""
        text = self.cells[[self.column(name, "a column of numbers") for name in names]].set_axis(names, axis=1)
        codes, spellings = pd.factorize(text.to_numpy().ravel())
        spellings = pd.Series(spellings, dtype="str").str.replace("−", "-")

        def refuse(bad: pd.Series, cause: str) -> None:
            if bad.any():
                row, column = divmod(int(np.argmax(bad.to_numpy()[codes])), len(names))
                raise self.error(text.index[row], f"{names[column]} is {text.iat[row, column]!r}, {cause}")

        marked = {mark: spellings.str.contains(rf"\d\{mark}|\{mark}\d") for mark in ".,"}
        if marked["."].any():
            refuse(marked[","], "but the file also has decimal points; use one mark, and no thousands separators")
        unusual = marked["." if self.separator == ";" else ","]
        if spellings[unusual].str.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}").all():
            refuse(
                unusual, "which may have a decimal mark or a thousands separator; save it without, or with more digits"
            )
        blank = spellings.str.casefold().isin(BLANKS)
        spellings = spellings.str.replace(",", ".")
        refuse(~blank & ~spellings.str.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?"), "which is not a number")
        values = np.array([np.nan if empty else float(spelling) for spelling, empty in zip(spellings, blank)])
        refuse(pd.Series(np.isinf(values)), "which is too large")
        return pd.DataFrame(values[codes].reshape(text.shape), text.index, names)


def _header_row(rows: Sequence[Sequence[str]], expected: Collection[str]) -> tuple[tuple[int, int], int]:
    """The likeliest header's merit and position: it has most of the expected names, or else is the first full row."""
    names = {plain(name) for name in expected}
    merits = [(len(names & {plain(cell) for cell in row}), sum(bool(cell.strip()) for cell in row)) for row in rows]
    return max(merits, default=(0, 0)), merits.index(max(merits)) if merits else 0


def _read_text(content: bytes, expected: Collection[str]) -> tuple[pd.DataFrame, str]:
    from charset_normalizer import from_bytes

    text = str(from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10).best() or "\0")
    if "\0" in text:
        raise ValueError("it is not text in UTF-8, UTF-16 or Windows-1252; save it as CSV or xlsx")
    lines = text.splitlines()
    heads = {separator: list(csv.reader(lines[:HEAD_ROWS], delimiter=separator)) for separator in SEPARATORS}
    separator = max(SEPARATORS, key=lambda separator: _header_row(heads[separator], expected)[0])
    width = 1 + max((line.count(separator) for line in lines), default=0)
    _check_size(len(lines) * width)
    options = {"header": None, "names": range(width), "dtype": "str", "na_filter": False, "skip_blank_lines": False}
    return pd.read_csv(io.StringIO(text), sep=separator, skipinitialspace=True, **options), separator


def _check_size(cells: int) -> None:
    if cells > MOST_CELLS:
        raise ValueError(f"it has over {MOST_CELLS:,} cells; keep only the columns and rows that are needed")


def _read_workbook(path: Path, sheet: str | None, expected: Collection[str]) -> pd.DataFrame:
    with pd.ExcelFile(path, engine="openpyxl") as book:
        options = {"header": None, "dtype": "str", "na_filter": False}
        if sheet not in book.sheet_names:
            heads = {
                name: pd.read_excel(book, name, nrows=HEAD_ROWS, **options).to_numpy().tolist()
                for name in book.sheet_names
            }
            merits = {name: _header_row(head, expected)[0][0] for name, head in heads.items() if head}
            likely = [name for name, merit in merits.items() if merit == max(merits.values())]
            if len(likely) != 1 or (sheet and not is_ztree(heads[likely[0]])):
                raise ValueError(f"name one of its sheets in data.table: {', '.join(book.sheet_names)}")
            sheet = likely[0]
        return pd.read_excel(book, sheet, **options)


def is_ztree(rows: Sequence[Sequence[str]]) -> bool:
    """z-Tree starts every line with the session, treatment and table, and every table with the column Period."""
    return any(len(row) > 3 and plain(row[2]) == "globals" and plain(row[3]) == "period" for row in rows)


def _ztree_table(grid: pd.DataFrame, table: str) -> pd.DataFrame:
    """One of the interleaved tables. Its header comes again each period, and may differ between treatments."""
    if table.casefold() not in (tables := grid[2].str.casefold()).values:
        raise ValueError(f"data.table={table} is not one of its tables: {', '.join(filter(None, grid[2].unique()))}")
    grid = grid[tables == table.casefold()]
    is_header = grid[3].str.casefold() == "period"
    headers = grid[is_header].iloc[:, 3:].agg("\t".join, axis=1).reindex(grid.index).ffill()
    blocks = []
    for header, rows in grid[~is_header].groupby(headers[~is_header]):
        block = rows.set_axis(["session", "treatment", "", *header.split("\t")], axis=1)
        blocks.append(block.loc[:, (block.columns != "") & ~block.columns.duplicated()])
    return pd.concat(blocks).sort_index().fillna("")


def _below_header(grid: pd.DataFrame, expected: Collection[str]) -> pd.DataFrame:
    _, position = _header_row(grid.head(HEAD_ROWS).to_numpy().tolist(), expected)
    header, body = grid.iloc[position], grid.iloc[position + 1 :]
    named = np.flatnonzero(header != "")
    if (extra := (body.iloc[:, named[-1] + 1 :] != "").any(axis=1)).any():
        raise ValueError(f"row {extra.idxmax()} has more cells than the header; put quotes round text with separators")
    body = body.iloc[:, named].set_axis(header.iloc[named], axis=1).rename_axis(columns=None)
    repeats = np.logical_and.reduce([body.iloc[:, column] == name for column, name in enumerate(body.columns)])
    return body[~repeats]  # files joined end to end repeat their header


def read_table(file: str, key: str, expected: Collection[str], part: str | None = None) -> Table:
    """`expected` names help to find the header. `part` is a workbook's sheet or a z-Tree table."""
    path, separator = Path(file).expanduser(), ""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise ValueError(f"it is over the limit of {MOST_BYTES >> 20} MB")
        if path.suffix.lower() in (".parquet", ".pq"):
            metadata = pq.read_metadata(path)
            _check_size(metadata.num_rows * metadata.num_columns)
            cells = pd.read_parquet(path, dtype_backend="pyarrow").pipe(
                lambda f: f.reset_index(drop=not any(f.index.names))
            )
            cells = cells.astype("str").fillna("").rename(columns=str).set_axis(range(1, len(cells) + 1))
        else:
            if path.suffix.lower() in (".xlsx", ".xlsm"):
                grid = _read_workbook(path, part, expected)
            else:
                grid, separator = _read_text(path.read_bytes(), expected)
            grid = grid.fillna("").apply(lambda column: column.str.strip()).set_axis(range(1, len(grid) + 1))
            if (grid := grid[(grid != "").any(axis=1)]).empty:
                raise ValueError("it is empty")
            ztree = is_ztree(grid.head(HEAD_ROWS).to_numpy().tolist())
            cells = _ztree_table(grid, part or "subjects") if ztree else _below_header(grid, expected)
    except (OSError, ValueError, KeyError, csv.Error, zipfile.BadZipFile, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or " ".join(str(error).split())
        raise GamesweepError(f"{key}: cannot read {file}: {cause}") from error
    if cells.empty:
        raise GamesweepError(f"{key}: {file} has no rows below its header")
    return Table(path.name, cells, separator)


def unescaped(names: pd.Series) -> pd.Series:
    """Without the apostrophe that keeps a spreadsheet from running a name like =1+1."""
    return names.str.replace(r"^'('*[-=+@])", r"\1", regex=True)
