"""The purchase benchmark's figures, and their ratios beside our targets."""

from dataclasses import dataclass

from rich import box
from rich.console import Console
from rich.table import Table

Figures = dict[str, float]

ENGINES = {"peer": "Oscar", "sqlite": "SQLite", "postgres": "PostgreSQL"}
FIGURES = {
    "purchases": "Purchases/s, 16 buyers",
    "p99": "p99 with 16 buyers, ms",
    "median": "Median with 1 buyer, ms",
    "hot": "Purchases/s, one SKU in every cart",
    "history": "Purchases/s, with a history stored",
    "beside_history": "Purchases/s, with none, in turns with that",
    "history_orders": "Orders in that history",
    "floor": "Purchases/s of the floor",
    "beside_floor": "Purchases/s, in turns with the floor",
    "statements": "Statements a purchase",
    "commits": "Commits a purchase",
    "cart": "Cart adds/s, 16 buyers",
    "memory": "Memory of the largest process, MB",
    "memory_total": "Memory of all processes, MB",
    "memory_minutes": "Minutes of further load",
    "sustained": "Purchases/s in them",
    "memory_early": "Largest process after a fifth of them, MB",
    "memory_late": "Largest process at their end, MB",
    "memory_peak": "Largest process at any time in them, MB",
    "startup": "Start-up to first answer, s",
    "orders": "Orders found stored",
    "failures": "Failed attempts",
}


@dataclass(frozen=True)
class Target:
    """A bound on `figure`, or on `figure` divided by `over`. The prefix `peer.` names Oscar's figure."""

    title: str
    figure: str
    over: str | None
    sqlite: float
    postgres: float
    at_most: bool = False

    def judge(self, engine: str, known: Figures) -> str:
        if self.figure not in known or (self.over and self.over not in known):
            return ""
        value = known[self.figure] / (known[self.over] if self.over else 1)
        bound = getattr(self, engine)
        met = value <= bound if self.at_most else value >= bound
        return f"{_number(value)} ({'≤' if self.at_most else '≥'} {bound:g}: {'met' if met else 'MISSED'})"


TARGETS = [
    Target("Purchases/s, times Oscar's", "purchases", "peer.purchases", 25, 10),
    Target("Median, times faster than Oscar", "peer.median", "median", 15, 8),
    Target("p99, times faster than Oscar", "peer.p99", "p99", 10, 5),
    Target("Cart adds/s, times Oscar's", "cart", "peer.cart", 20, 10),
    Target("Share of the floor", "beside_floor", "floor", 0.2, 0.5),
    Target("One SKU, share of spread buying", "hot", "purchases", 0.9, 0.7),
    Target("With a history, share of an empty database", "history", "beside_history", 0.8, 0.8),
    Target("Statements a purchase", "statements", None, 40, 40, at_most=True),
    Target("Memory a process, MB", "memory", None, 120, 120, at_most=True),
    Target("Memory a process under long load, MB", "memory_peak", None, 120, 120, at_most=True),
    Target(
        "Its growth after the first fifth, times", "memory_late", "memory_early", 1.05, 1.05, at_most=True
    ),
    Target("Start-up, times Oscar's", "startup", "peer.startup", 1.5, 1.5, at_most=True),
]


def show(results: dict[str, Figures]) -> None:
    _table(
        "Figure",
        list(results),
        {
            title: [_number(figures[name]) if name in figures else "" for figures in results.values()]
            for name, title in FIGURES.items()
        },
    )
    peer = {f"peer.{name}": value for name, value in results.get("peer", {}).items()}
    ours = {engine: figures | peer for engine, figures in results.items() if engine != "peer"}
    if ours:
        rows = {target.title: [target.judge(*pair) for pair in ours.items()] for target in TARGETS}
        _table("Against the target", list(ours), rows)


def _table(heading: str, engines: list[str], rows: dict[str, list[str]]) -> None:
    table = Table(heading, box=box.MARKDOWN)
    for engine in engines:
        table.add_column(ENGINES[engine], justify="right")
    for title, cells in rows.items():
        if any(cells):
            table.add_row(title, *cells)
    Console(width=110).print(table)


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
