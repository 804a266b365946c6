"""An order's rows, made from a quote and not yet saved."""

from pydantic import Field

from counterfoil.access.customers import CustomerRow
from counterfoil.access.tenants import Trading
from counterfoil.checkout.checkouts import funnel_label
from counterfoil.checkout.quote import Quote
from counterfoil.kernel.clock import SECOND
from counterfoil.kernel.transaction import Tx
from counterfoil.kernel.types import Input, Metadata, Text, json_text
from counterfoil.orders.records import LineRow, OrderRow, PackageRow, Particulars
from counterfoil.orders.sale import Sale, new_number
from counterfoil.payments.tab import Tab


class Remarks(Input):
    note: Text | None = None
    metadata: Metadata = Field(default_factory=dict)


def new_sale(
    tx: Tx,
    id: str,
    checkout: str,
    buyer: CustomerRow,
    quote: Quote,
    request: Remarks,
    coupon_pools: list[str],
) -> Sale:
    particulars = Particulars(
        address=quote.address,
        note=request.note,
        metadata=request.metadata,
        coupons=[coupon for coupon in quote.coupons if coupon.applied],
        coupon_pools=coupon_pools,
        sells_money=quote.sells_money,
        source=quote.source,
        funnel_label=funnel_label(quote.source, buyer),
    )
    order = OrderRow(
        id=id,
        number=new_number(tx),
        customer=buyer.id,
        checkout=checkout,
        currency=quote.currency,
        subtotal=quote.subtotal,
        discount=quote.discount,
        freight=quote.freight,
        fees=quote.fees,
        total=quote.total,
        line_count=len(quote.lines),
        particulars=particulars.model_dump_json(exclude_defaults=True),
        created_at=tx.now,
        pay_by=tx.now + tx.tenant.settings(Trading).payment_ttl_seconds * SECOND,
    )
    packages = [
        PackageRow(
            id=tx.ids.new("pkg"),
            order_id=id,
            seller=package.seller,
            seller_name=package.seller_name,
            warehouse=package.warehouse,
            kind=package.kind,
            freight=package.freight,
            freight_subsidy=package.freight_subsidy,
            fees=package.fees,
            arrives_at=package.arrives_at,
        )
        for package in quote.packages
    ]
    lines = [
        LineRow(
            order_id=id,
            n=n,
            package=packages[line.package].id,
            sku=line.sku,
            title=line.title,
            options=json_text(line.options),
            quantity=line.quantity,
            unit_price=line.unit_price,
            discount=line.discount,
            subsidy=line.subsidy,
            commission=line.commission,
            pools=json_text(line.pools),
            grants=json_text(line.grants) if line.grants else None,
            voucher=json_text(line.voucher) if line.voucher else None,
        )
        for n, line in enumerate(quote.lines)
    ]
    return Sale(
        order, particulars, Tab(id, buyer.id, quote.currency), lines, {row.id: row for row in packages}
    )
