"""Between the text in a form's controls and the JSON that an operation's model reads."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from copy import copy
from datetime import datetime
from decimal import Decimal
from typing import Any

from counterfoil.kernel.money import to_minor
from counterfoil.pages.controls import Control
from counterfoil.pages.visit import Visit

Typed = Mapping[str, str]

_NUMBER = re.compile(r"[-+]?([0-9]{1,20}|[0-9]{1,3}(,[0-9]{3}){1,6})(\.[0-9]{1,20})?")
_ROW_NUMBER = re.compile(r"(0|[1-9][0-9]{0,2})\.")


def typed_rows(typed: Typed, path: str) -> dict[int, dict[str, str]]:
    """What was typed under `path`, by row number. Reading each row alone keeps a long form linear."""
    rows: dict[int, dict[str, str]] = {}
    start = f"{path}."
    for name, text in typed.items():
        if name.startswith(start) and (number := _ROW_NUMBER.match(name, len(start))):
            rows.setdefault(int(number[1]), {})[name] = text
    return dict(sorted(rows.items()))


def show_all(
    visit: Visit, controls: Sequence[Control], data: Mapping[str, Any], asset: str | None, prefix: str = ""
) -> dict[str, str]:
    """What the controls hold for this data. Empty ones are left out."""
    asset = data.get("currency") or data.get("asset") or asset
    typed: dict[str, str] = {}
    for control in controls:
        default = control.default if control.kind in ("flag", "choice") else None
        typed |= _show(visit, control, data.get(control.name, default), asset, prefix + control.name)
    return {path: text for path, text in typed.items() if text}


def _show(visit: Visit, control: Control, value: Any, asset: str | None, path: str) -> dict[str, str]:
    if control.kind == "group":
        return show_all(visit, control.children, value or {}, asset, f"{path}.")
    if value is None:
        return {}
    match control.kind:
        case "rows" | "pairs":
            rows = enumerate(_as_rows(control, value))
            shown = (show_all(visit, control.children, row, asset, f"{path}.{n}.") for n, row in rows)
            return {name: text for row in shown for name, text in row.items()}
        case "several":
            return {f"{path}.{each}": "on" for each in value}
        case "quantities":
            return {f"{path}.{each['id']}": str(each["quantity"]) for each in value}
        case "lines":
            return {path: "\n".join(map(str, value))}
        case "flag":
            return {path: "on" if value else ""}
        case "money":
            return {path: f"{visit.major(value, asset):f}"}
        case "time":
            local = datetime.fromisoformat(value).astimezone(visit.tenant.zone)
            return {path: f"{local:%Y-%m-%dT%H:%M}"}
        case "decimal":
            return {path: f"{value:g}"}
        case "password" | "pem" | "file":
            return {}
        case "long":
            return {path: value.replace("\r\n", "\n").strip()}
    # A one-line input drops line breaks, so they must not count as an edit.
    return {path: re.sub("[\r\n]", "", str(value)).strip()}


def _as_rows(control: Control, value: Any) -> list[dict[str, Any]]:
    if control.kind == "rows":
        return list(value or [])
    names = [child.name for child in control.children]
    return [dict(zip(names, pair, strict=True)) for pair in (value or {}).items()]


def without_blank_rows(visit: Visit, controls: Sequence[Control], typed: Typed, prefix: str = "") -> Typed:
    """A form offers spare rows. One that holds nothing but its defaults was not used."""
    for control in controls:
        path = prefix + control.name
        if control.kind == "group":
            typed = without_blank_rows(visit, control.children, typed, f"{path}.")
        elif control.kind in ("rows", "pairs"):
            kept = {name: text for name, text in typed.items() if not name.startswith(f"{path}.")}
            for n, row in typed_rows(typed, path).items():
                used = without_blank_rows(visit, control.children, row, start := f"{path}.{n}.")
                if not _is_blank(visit, control.children, used, start):
                    kept |= used
            typed = kept
    return typed


def _is_blank(visit: Visit, controls: Sequence[Control], typed: Typed, prefix: str) -> bool:
    filled = {name: text for name, text in typed.items() if name.startswith(prefix) and text.strip()}
    return filled.items() <= show_all(visit, controls, {}, None, prefix).items()


class Reader:
    """Reads one submission. A control that still holds what it was shown keeps its stored value exactly."""

    def __init__(self, visit: Visit, typed: Typed) -> None:
        self._visit, self._raw = visit, typed
        tidied = {path: text.replace("\r\n", "\n").strip() for path, text in typed.items()}
        self._typed = {path: text for path, text in tidied.items() if text}
        self.errors: dict[str, str] = {}
        self._moved: dict[str, str] = {}

    def read_all(
        self, controls: Sequence[Control], stored: Mapping[str, Any], asset: str | None, prefix: str = ""
    ) -> dict[str, Any]:
        data = dict(stored)
        for name in ("asset", "currency"):
            shown = any(control.name == name for control in controls)
            asset = (self._typed.get(prefix + name) if shown else stored.get(name)) or asset
        for control in controls:
            path, before = prefix + control.name, stored.get(control.name)
            if control.name in stored and self._holds(control, before, asset, path):
                continue
            value = self._read(control, before, asset, path)
            default = None if control.kind in ("time", "date") else control.default
            data[control.name] = default if value is None else value
            if data[control.name] is None:
                del data[control.name]
        return data

    def control_for(self, field: str) -> str:
        """The control that a model's error belongs to, though blank rows were skipped."""
        done = ""
        for part in field.split("."):
            done = f"{done}.{part}" if done else part
            done = self._moved.get(done, done)
        return done

    def _under(self, path: str) -> dict[str, str]:
        return {name: text for name, text in self._typed.items() if f"{name}.".startswith(f"{path}.")}

    def _holds(self, control: Control, value: Any, asset: str | None, path: str) -> bool:
        shown = _show(self._visit, control, value, asset, path)
        return {name: text for name, text in shown.items() if text} == self._under(path)

    def _read(self, control: Control, stored: Any, asset: str | None, path: str) -> Any:
        text = self._typed.get(path)
        match control.kind:
            case "group":
                if not control.required and _is_blank(self._visit, control.children, self._typed, f"{path}."):
                    return None
                return self.read_all(control.children, stored or {}, asset, f"{path}.")
            case "rows" | "pairs":
                return self._rows(control, _as_rows(control, stored), asset, path) or None
            case "several":
                offered = dict.fromkeys([*control.values, *(stored or ())])
                return [each for each in offered if f"{path}.{each}" in self._typed] or None
            case "quantities":
                counts = {id: self._number("number", None, f"{path}.{id}") for id in control.values}
                return [{"id": id, "quantity": count} for id, count in counts.items() if count] or None
            case "flag":
                return text is not None
            case "lines":
                return text and [line.strip() for line in text.splitlines() if line.strip()]
            case "number" | "decimal" | "money":
                return self._number(control.kind, asset, path)
            case "choice":
                return next((each for each in control.values if str(each) == text), text)
            case "password":
                return self._raw.get(path) or None
        return text

    def _rows(self, control: Control, stored: list[dict[str, Any]], asset: str | None, path: str) -> Any:
        rows: dict[Any, Any] = {}
        for n, typed in typed_rows(self._typed, path).items():
            here, reader = f"{path}.{n}", copy(self)  # It shares the errors.
            reader._typed = typed
            row = reader.read_all(control.children, stored[n] if n < len(stored) else {}, asset, f"{here}.")
            if control.kind == "rows":
                self._moved[f"{path}.{len(rows)}"] = here
                rows[n] = row
                continue
            first, second = (child.name for child in control.children)
            key = row.get(first) or (self._visit.tenant.currency if first == "currency" else "")
            if key in rows:
                self.errors[f"{here}.{first}"] = self._visit.t("This is given twice.")
            self._moved[f"{path}.{key}"] = f"{here}.{second}"
            rows[key] = row.get(second)
        return list(rows.values()) if control.kind == "rows" else rows

    def _number(self, kind: str, asset: str | None, path: str) -> int | float | None:
        if path not in self._typed:
            return None
        text, t = unicodedata.normalize("NFKC", self._typed[path]), self._visit.t
        if not _NUMBER.fullmatch(text):
            self.errors[path] = t("Enter a number.")
            return None
        number = Decimal(text.replace(",", ""))
        if kind == "decimal":
            return float(number)
        decimals = self._visit.decimals(asset) if kind == "money" else 0
        try:
            return to_minor(number, decimals)
        except ValueError:
            if number.normalize().as_tuple().exponent >= -decimals:  # type: ignore[operator]
                self.errors[path] = t("This is too large.")
            elif decimals:
                self.errors[path] = t("Use at most {count} decimals.", count=decimals)
            else:
                self.errors[path] = t("Enter a whole number.")
            return None
