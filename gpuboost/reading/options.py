"""What a user can say of a file, and how a message names the option that is wanted."""

import codecs
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

MISSING_WORDS = "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"


@dataclass(frozen=True)
class FileForm:
    """None leaves a choice to the file's own contents."""

    decimal: str | None = None
    thousands: str | None = None
    date_format: Sequence[str] = ()  # each is FORMAT or COLUMN=FORMAT
    missing: Sequence[str] = ()
    not_missing: Sequence[str] = ()
    separator: str | None = None
    encoding: str | None = None
    header: bool | None = None
    sheet: str | None = None
    first_index: int | None = None


@dataclass(frozen=True)
class Options(FileForm):
    # Those that training's file was read with, and the names that a file with no header may have.
    training: "Options | None" = None
    orders: Sequence[Sequence[str]] = ()
    caller: Literal["command", "function"] | None = None  # None takes no options, as for a frame

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"{self.spell('decimal', self.decimal)} must be a point or a comma.")
        mark = self.thousands
        if mark and (mark == self.decimal or len(mark) > 1 or mark.isalnum()):
            raise ValueError(
                f"{self.spell('thousands', mark)} must be one mark, and not the decimal mark."
            )
        if self.separator is not None and (not self.separator or {*self.separator} & {*'"\r\n'}):
            raise ValueError(f"{self.spell('separator', self.separator)} cannot part cells.")
        if self.first_index not in (None, 0, 1):
            raise ValueError(f"{self.spell('first_index', self.first_index)} must be 0 or 1.")
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise ValueError(f"{self.spell('encoding', self.encoding)} is no text codec.") from None

    @property
    def number_form(self) -> str | None:
        """The decimal mark and then any mark of thousands, if either was given."""
        decimal = self.decimal or {".": ",", ",": "."}.get(self.thousands or "")
        return (decimal or ".") + (self.thousands or "") if decimal or self.thousands else None

    def formats_for(self, column: object) -> list[str]:
        """A column's own, or else those that name no column."""
        pairs = [text.rpartition("=")[::2] for text in self.date_format]
        own = [form for name, form in pairs if name.casefold() == str(column).casefold()]
        return own or [form for name, form in pairs if not name]

    def for_later_file(self, stated: "Options") -> "Options":
        """These were training's. Its missing words hold too, unless the stated ones differ."""
        missing = [w for w in (*self.missing, *stated.missing) if w not in stated.not_missing]
        kept = [w for w in (*self.not_missing, *stated.not_missing) if w not in stated.missing]
        return replace(stated, missing=missing, not_missing=kept, training=self)

    def spell(self, name: str, value: object) -> str:
        if self.caller != "command":
            name = "categorical_features" if name == "categorical" else name
            return f"`{name}={value!r}`"
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            return f"`--{'' if value else 'no-'}{flag}`"
        word = value[0] if isinstance(value, list) else str(value)
        is_word = name in ("missing", "categorical", "date_format")
        return f"`--{flag} {repr(word) if is_word else shlex.quote(str(word))}`"
