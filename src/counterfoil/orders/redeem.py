"""Redeeming and refunding single vouchers. Both hold the buyer's lock, so only one can win."""

from pydantic import Field

from counterfoil.kernel.actors import CLERK, FINANCE, OFFICE, OPERATOR, SYSTEM
from counterfoil.kernel.errors import Invalid, NotFound, Refusal
from counterfoil.kernel.jobs import job
from counterfoil.kernel.operations import command
from counterfoil.kernel.transaction import Tx
from counterfoil.kernel.types import Amount, Id, Input, Name, Text
from counterfoil.orders.progress import settle
from counterfoil.orders.refund import give_refund
from counterfoil.orders.refund_parts import Parts
from counterfoil.orders.sale import Sale, open_sale
from counterfoil.sellers.earnings import earning
from counterfoil.vouchers.lookup import Voucher, voucher_by_code, voucher_view
from counterfoil.vouchers.vouchers import UNREDEEMED, VoucherRow, require_active, use, vouchers


class AtSeller(Input):
    seller: Id | None = Field(
        default=None, description="Where it is redeemed, for a key that is not a clerk's."
    )


class Redemption(AtSeller):
    expected_version: Amount


class CodeRedemption(AtSeller):
    code: Id


class VoucherRefund(Input):
    expected_version: Amount
    reason: Text = ""


class Compensation(Input):
    reason: Name


@command(CLERK | OPERATOR, traffic="trading")
async def redeem_voucher(tx: Tx, id: Id, request: Redemption) -> Voucher:
    """Use a voucher. The seller where it is used earns it."""
    return await _redeem(tx, id, request.seller, request.expected_version)


@command(CLERK | OPERATOR, traffic="trading")
async def redeem_voucher_code(tx: Tx, request: CodeRedemption) -> Voucher:
    """Use a voucher by its code, in one step."""
    row = await voucher_by_code(tx, request.code)
    if row is None:
        raise NotFound("voucher", request.code)
    return await _redeem(tx, row.id, request.seller, expected_version=None)


@command(OFFICE, traffic="trading")
async def refund_voucher(tx: Tx, id: Id, request: VoucherRefund) -> Voucher:
    """Void an unused voucher and refund its share. The refund has a state of its own."""
    sale, voucher = await _open(tx, id)
    require_active(voucher, request.expected_version)
    return await _refund(tx, sale, voucher, request.reason)


@command(FINANCE, traffic="trading")
async def compensate_voucher(tx: Tx, id: Id, request: Compensation) -> Voucher:
    """Pay back a wrongly redeemed voucher, once, and reverse what its seller earned. It stays used."""
    sale, voucher = await _open(tx, id)
    if voucher.state != "used":
        raise Refusal("invalid_state", f"The voucher is {voucher.state}, not used.", state=voucher.state)
    if voucher.refund:
        raise Refusal("nothing_to_refund", "The voucher was compensated already.", refund=voucher.refund)
    return await _refund(tx, sale, voucher, request.reason)


@job()
@command(SYSTEM)
async def refund_expired_vouchers(tx: Tx, order: str, expires_at: int) -> None:
    sale = await open_sale(tx, order)
    if due := [row for row in sale.vouchers.values() if row.refund_on_expiry and row.has_expired(expires_at)]:
        await give_refund(tx, sale, Parts(vouchers=due), "expired")
        await sale.save(tx)


async def _redeem(tx: Tx, id: str, seller: str | None, expected_version: int | None) -> Voucher:
    sale, voucher = await _open(tx, id)
    seller = tx.actor.seller or seller
    if seller is None:
        if len(voucher.seller_ids) > 1:
            raise Invalid("seller", "this voucher is good at several sellers, so say where it is redeemed")
        seller = voucher.seller_ids[0]
    sale.vouchers[id] = voucher = await use(tx, voucher, seller, expected_version)
    line = sale.lines[voucher.line]
    sale.lines[line.n] = line._replace(shipped=line.shipped + 1)
    sale.book(id, "earning", earning(UNREDEEMED, seller, voucher.currency, voucher.share))
    sale.note(tx, "voucher.redeemed", id, voucher=id, seller=seller)
    settle(tx, sale)
    await sale.save(tx)
    return voucher_view(voucher, tx.now)


async def _refund(tx: Tx, sale: Sale, voucher: VoucherRow, reason: str) -> Voucher:
    await give_refund(tx, sale, Parts(vouchers=[voucher]), reason)
    await sale.save(tx)
    return voucher_view(sale.vouchers[voucher.id], tx.now)


async def _open(tx: Tx, id: str) -> tuple[Sale, VoucherRow]:
    unlocked = await vouchers.require(tx, "voucher", id)
    sale = await open_sale(tx, unlocked.subject)
    return sale, sale.vouchers[id]
