"""How the shop is doing."""

from counterfoil.console.upkeep import alert_list
from counterfoil.kernel.actors import OFFICE
from counterfoil.kernel.clock import midnight
from counterfoil.pages import Custom, Facts, Screen, Visit, page
from counterfoil.pages.charts import Bar, Bars
from counterfoil.pages.columns import money, number, text
from counterfoil.statements.funnel import Funnel, Steps, get_funnel
from counterfoil.statements.statement import Period
from counterfoil.statements.takings import RecentDays, get_takings

SPANS = {"7": 7, "14": 14, "30": 30, "90": 90}
MOST_BARS = 8


@page("/dashboard", OFFICE)
async def dashboard(visit: Visit) -> Screen:
    t, days = visit.t, SPANS.get(visit.query.get("days", ""), 14)
    takings = await visit.run(get_takings.of(RecentDays(days=days)))
    funnel = await visit.run(get_funnel.of(Period(since=midnight(takings.days[0].day, visit.tenant.zone))))
    figures = {
        "today": takings.days[-1].taken,
        "taken": takings.taken,
        "paid_back": takings.paid_back,
        "paid_orders": funnel.paid_orders,
        "replayed": _share(funnel.replays, funnel.keyed_requests),
    }
    headline = [money("today"), money("taken"), money("paid_back"), number("paid_orders"), text("replayed")]
    daily = [Bar(f"{day.day:%m-%d}", day.taken, visit.money(day.taken)) for day in takings.days]
    steps = [Bar(t.word(name), count, f"{count:,}") for name, count in _steps(funnel)]
    causes = sorted(funnel.refusals.items(), key=lambda item: -item[1])[:MOST_BARS]
    refusals = [Bar(t.word(cause), count, f"{count:,}") for cause, count in causes]
    by_source = {source or t("No source"): each for source, each in funnel.by_source.items()}
    by_buyer = {t.word(f"{kind}_buyers"): each for kind, each in funnel.by_buyer.items()}
    return Screen(
        title="Dashboard",
        blocks=[
            Custom("spans.html", {"spans": SPANS.values(), "days": days}, bare=True),
            Facts(figures, headline, figures=True),
            Bars(daily, upright=True, title="Payments by day", empty="No payments in these days."),
            Bars(steps, title="From cart to payment", empty="No visits in these days.", half=True),
            Bars(refusals, title="Refusals by cause", empty="Nothing was refused.", half=True),
            _breakdown(by_source, title="By source"),
            _breakdown(by_buyer, title="New and returning buyers"),
            alert_list(title="Open alerts", given={"state": "open"}, length=5),
        ],
    )


def _steps(funnel: Funnel) -> list[tuple[str, int]]:
    return [(name, getattr(funnel, name)) for name in ("carts", *Steps.model_fields)]


def _breakdown(groups: dict[str, Steps], title: str) -> Custom:
    busiest = sorted(groups.items(), key=lambda item: -item[1].checkouts)[:MOST_BARS]
    rows = [(name, steps, _share(steps.paid_orders, steps.checkouts)) for name, steps in busiest]
    top = max((count for _, steps in busiest for _, count in steps), default=0)
    return Custom("breakdown.html", {"rows": rows, "top": top}, title=title, half=True)


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.1%}" if whole else "–"
