"""English and Simplified Chinese, from the `translations*.toml` of a site, this package and `providers`.

`[phrases]` maps English text to Chinese. `[words]` maps a name in the code, such as a field or a state, to
Chinese, or to `[English, Chinese]` where the name itself reads badly. `[refusals]` maps a code to both.
`[reasons]` maps what an operation says about a field to Chinese, with `{}` for each part that varies.
"""

import re
import tomllib
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

LANGUAGES = {"en": "English", "zh-CN": "简体中文"}
TABLES = ("phrases", "words", "refusals", "reasons")


class Translations:
    def __init__(self, *packages: str) -> None:
        self.tables: dict[str, dict[str, Any]] = {table: {} for table in TABLES}
        for package in ("counterfoil.providers", *packages):
            for file in sorted(files(package).iterdir(), key=lambda file: file.name):
                if re.fullmatch(r"(.*_)?translations.*\.toml", file.name):
                    for table, entries in tomllib.loads(file.read_text("utf-8")).items():
                        self.tables[table] |= entries
        self.reasons = [
            (re.compile(re.escape(english).replace(r"\{\}", "(.*)"), re.DOTALL), chinese)
            for english, chinese in self.tables["reasons"].items()
        ]

    def find(self, table: str, key: str) -> Any:
        if key not in self.tables[table]:
            self.missing(table, key)
        return self.tables[table].get(key)

    def missing(self, table: str, key: str) -> None:
        """The page falls back to English. Tests watch this."""


@dataclass(frozen=True)
class Language:
    code: str
    translations: Translations

    @property
    def chinese(self) -> bool:
        return self.code == "zh-CN"

    def __call__(self, phrase: str, /, **values: object) -> str:
        found = self.translations.find("phrases", phrase) if phrase else None
        return (found if found and self.chinese else phrase).format(**values)

    def word(self, name: str) -> str:
        found = self.translations.find("words", name) if name else None
        if isinstance(found, list):
            return str(found[self.chinese])
        return found if found and self.chinese else re.sub("[_.]", " ", name).capitalize()

    def refusal(self, code: str) -> str | None:
        found = self.translations.find("refusals", code)
        return str(found[self.chinese]) if found else None

    def reason(self, english: str) -> str:
        for pattern, chinese in self.translations.reasons:
            if match := pattern.fullmatch(english):
                return str(chinese.format(*match.groups())) if self.chinese else _sentence(english)
        self.translations.missing("reasons", english)
        return f"填写有误：{english}" if self.chinese else _sentence(english)


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:].removesuffix(".") + "."


def choose_language(chosen: str | None, accepted: str) -> str:
    """What the person chose, else whichever of the two their browser lists first."""
    if chosen in LANGUAGES:
        return chosen
    first = re.search(r"\b(zh|en)\b", accepted.lower())
    return "zh-CN" if first and first[1] == "zh" else "en"
