"""Run by test_adding_a_provider.py, on a copy of the package that has the toy provider."""

import pytest

from tests.pages.conftest import everything_shown_is_translated  # noqa: F401
from tests.pages.visitor import signed_in
from tests.storefront.buyer import Buyer


@pytest.mark.parametrize("dialect", ["sqlite"])
async def test_it_is_set_up_paid_through_refunded_and_reconciled(shop):
    owner = await signed_in(shop, language="zh")
    assert "玩具支付" in (await owner.open("/console/providers")).text
    saved = await owner.send("/console/providers/toy", "put_provider", {"credentials.toy_password": "sesame"})
    assert "玩具口令" in saved.text

    await shop.sku("tea")
    buyer = await Buyer(shop).arrive(funds=0)
    await buyer.add("tea")
    checkout = await buyer.check_out()
    assert "Toy Pay" in checkout.text
    unpaid = await buyer.pay(checkout, method="toy")
    (number,) = [link.rpartition("/")[2] for link in unpaid.links if link.startswith("https://toy.example/")]
    for password, status in (("guess", 400), ("sesame", 200)):
        answer = await shop.http.post(f"/v1/notices/{shop.tenant}/toy", content=f"{password} {number}")
        assert answer.status_code == status

    (order,) = await shop.all("/v1/orders", state="paid")
    await shop.refund(order, all=True)
    await shop.wait()
    assert [refund["state"] for refund in await shop.all("/v1/refunds")] == ["succeeded"]

    shop.clock.advance(days=1)
    report = await shop.post("/v1/reconciliations", {"provider": "toy"})
    assert (report["matched"], report["missing_here"], report["missing_there"]) == (2, 0, 0)
    owner = await signed_in(shop, "finance", language="zh")
    for path in ("payments", "statements", "reconciliation", f"orders/{order['id']}"):
        assert "玩具支付" in (await owner.open(f"/console/{path}")).text
