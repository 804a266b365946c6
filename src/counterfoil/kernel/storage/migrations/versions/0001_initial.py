"""The initial schema."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_TYPES: dict[str, sa.types.TypeEngine[Any]] = {
    "text": sa.Text().with_variant(sa.Text(collation="C"), "postgresql"),
    "int": sa.BigInteger().with_variant(sa.Integer(), "sqlite"),
    "bool": sa.Boolean().with_variant(sa.Integer(), "sqlite"),
    "bytes": sa.LargeBinary(),
}


def _table(name: str, key: str, columns: str, wide: bool = False) -> None:
    """A column is `name` or `name:type`, and ends in `?` if it may be NULL. The tenant comes first."""
    made: list[sa.Column[Any]] = []
    for written in ["tenant", *columns.split()]:
        column, _, kind = written.removesuffix("?").partition(":")
        made.append(
            sa.Column(column, _TYPES[kind or "text"], nullable=written[-1] == "?", autoincrement=False)
        )
    primary = sa.PrimaryKeyConstraint("tenant", *key.split())
    op.create_table(name, *made, primary, sqlite_strict=True, sqlite_with_rowid=wide)


def _index(table: str, name: str, columns: str, unique: bool = False, where: Any = None) -> None:
    only = sa.text(where) if isinstance(where, str) else where
    op.create_index(
        f"{table}_{name}", table, columns.split(), unique=unique, sqlite_where=only, postgresql_where=only
    )


def upgrade() -> None:
    _table("addresses", "customer id", "customer id name phone region street chosen")
    _table(
        "alerts",
        "id",
        "id kind subject message facts created_at:int state version:int resolved_at:int? resolved_by? note?",
    )
    _index("alerts", "about", "tenant subject id")
    _index("alerts", "by_kind", "tenant kind id")
    _index("alerts", "by_state", "tenant state id")
    _index("alerts", "by_subject", "tenant subject kind", unique=True, where="state = 'open'")
    _table("apple_accounts", "token", "token customer")
    _index("apple_accounts", "by_customer", "tenant customer", unique=True)
    _table(
        "apple_transactions",
        "id",
        "id product_id quantity:int amount:int? currency? sandbox:bool created_at:int customer? "
        "refunded_share:int refunded_as_of:int quote? order_id? order_share:int? kept:int problem?",
        wide=True,
    )
    _index("apple_transactions", "by_customer", "tenant customer id")
    _table(
        "archived_order_lines",
        "order_id n",
        "order_id n:int package sku title options quantity:int unit_price:int discount:int subsidy:int "
        "commission:int pools grants? voucher? shipped:int cancelled:int refunded:int restocked:int "
        "refunded_amount:int refunded_earning:int",
    )
    _table("archived_orders", "id", "id particulars history", wide=True)
    _table("assets", "code", "code name decimals:int")
    _table("batch_invoices", "invoice", "invoice batch")
    _table("batch_lines", "batch customer", "batch customer row:int amount:int seller?")
    _index("batch_lines", "by_batch", "tenant batch row", unique=True)
    _table(
        "batch_postings",
        "kind reference currency customer",
        "kind reference currency customer batch amount:int seller? sequence:int? earlier_entry?",
    )
    _table(
        "batches",
        "id",
        "id kind reference currency direction:int created_by created_at:int total:int row_count:int "
        "left_out:int invoice? note allow_debt:bool imported:bool state version:int process_id? "
        "submitter? submitted_by? submitted_at:int? decided_by? decided_at:int? decision_note "
        "posted:int linked:int",
    )
    _index("batches", "by_invoice", "tenant invoice id", where="invoice IS NOT NULL")
    _index("batches", "by_kind", "tenant kind id")
    _index("batches", "by_process_id", "tenant process_id", unique=True, where="process_id IS NOT NULL")
    _index("batches", "by_reference", "tenant reference id")
    _index("batches", "by_state", "tenant state id")
    _table("book_days", "book asset day kind", "book asset day:int kind amount:int carried:int")
    _table(
        "budget_changes",
        "budget sequence",
        "budget sequence:int what amount:int reservation? adjustment? reason actor at:int",
    )
    _index(
        "budget_changes",
        "by_adjustment",
        "tenant adjustment budget",
        unique=True,
        where="adjustment IS NOT NULL",
    )
    _index(
        "budget_changes",
        "by_reservation",
        "tenant reservation budget sequence",
        where="reservation IS NOT NULL",
    )
    _table(
        "budget_reservations",
        "budget id",
        "budget id amount:int note created_by created_at:int expires_at:int? state returned:int",
    )
    _index("budget_reservations", "by_budget", "tenant budget state id")
    _table("budgets", "id", "id project period currency created_at:int changes:int")
    _index("budgets", "by_project", "tenant project period currency", unique=True)
    _table("carts", "owner", "owner version:int lines stamp")
    _table("categories", "id", "id name position:int picture?")
    _index("categories", "by_position", "tenant position id")
    _table(
        "checkouts",
        "id",
        "id customer quote created_at:int expires_at:int state version:int order_id? remote:bool",
        wide=True,
    )
    _index("checkouts", "by_customer", "tenant customer", unique=True, where="state = 'open'")
    _table("coupon_holders", "customer coupon", "customer coupon since:int")
    _table("coupons", "id", "id listed_until:int definition")
    _index("coupons", "by_listed_until", "tenant listed_until")
    _table(
        "credentials",
        "id",
        "id hash role created_at:int name seller? customer? person? expires_at:int? revoked_at:int?",
    )
    _table(
        "customer_logins",
        "customer",
        "customer password_hash? link_hash? link_serial link_expires_at:int link_used_by?",
    )
    _index("customer_logins", "by_link_hash", "tenant link_hash", where="link_hash IS NOT NULL")
    _table(
        "customers",
        "id",
        "id created_at:int name? level:int vip:int active:bool first_paid_at:int? tokens_from",
    )
    _index("customers", "by_name", "tenant name id", where="name IS NOT NULL")
    _table(
        "deliveries",
        "id",
        "id customer created_at:int deadline:int due_at:int? state version:int attempts:int tries:int "
        "doubts:int units:int last_answer?",
    )
    _index("deliveries", "by_due_at", "tenant due_at id", where="due_at IS NOT NULL")
    _index("deliveries", "by_state", "tenant state id")
    _table("earlier_entries", "id", "id kind reference currency customer amount:int deleted:bool")
    _index("earlier_entries", "by_reference", "tenant reference kind currency customer")
    _table(
        "entries",
        "reference leg",
        "reference leg:int account asset amount:int kind memo at:int balance:int? sequence:int? "
        "booked_at:int?",
    )
    _index(
        "entries", "by_account", "tenant account asset sequence", unique=True, where="sequence IS NOT NULL"
    )
    _index("entries", "by_booked_at", "tenant booked_at")
    _table("events", "id", "id type subject data at:int position:int?")
    _index("events", "by_position", "tenant position id")
    _index("events", "by_type", "tenant type position", where="position IS NOT NULL")
    _table("holds", "owner pool", "owner pool quantity:int expires_at:int")
    _index("holds", "by_pool", "tenant pool expires_at")
    _table(
        "jobs",
        "id",
        "id name arguments due_at:int? leased_until:int attempts:int wanted_at:int? error? "
        "request_scope? request_key?",
    )
    _index("jobs", "by_due_at", "due_at")
    _index("jobs", "failed", "tenant id", where="due_at IS NULL")
    _table("link_tokens", "hash", "hash customer expires_at:int")
    _index("link_tokens", "by_customer", "tenant customer")
    _index("link_tokens", "by_expires_at", "tenant expires_at")
    _table("marks", "name", "name value:int")
    _table("movements", "pool id", "pool id capacity:int used:int subject reason actor at:int")
    _table("opening_balances", "customer asset", "customer asset amount:int")
    _table(
        "order_lines",
        "order_id n",
        "order_id n:int package sku title options quantity:int unit_price:int discount:int subsidy:int "
        "commission:int pools grants? voucher? shipped:int cancelled:int refunded:int restocked:int "
        "refunded_amount:int refunded_earning:int",
    )
    _table(
        "orders",
        "id",
        "id number customer checkout currency subtotal:int discount:int freight:int fees:int total:int "
        "line_count:int particulars created_at:int pay_by:int history state version:int refunded:int "
        "paid_at:int? close_reason? archived:bool",
        wide=True,
    )
    _index(
        "orders",
        "archivable",
        "tenant created_at",
        where=sa.column("state").in_(["fulfilled", "closed", "refunded"])
        & ~sa.column("archived", _TYPES["bool"]),
    )
    _index("orders", "by_checkout", "tenant checkout", unique=True)
    _index("orders", "by_customer", "tenant customer id")
    _index("orders", "by_number", "tenant number", unique=True)
    _index("orders", "by_state", "tenant state id")
    _index("orders", "unpaid", "tenant customer", where="state = 'pending_payment'")
    _table(
        "packages",
        "id",
        "id order_id seller seller_name warehouse? kind freight:int freight_subsidy:int fees:int "
        "arrives_at:int? state charges_refunded:bool pickup_code? shipments finished_at:int?",
    )
    _index("packages", "by_order_id", "tenant order_id id")
    _index("packages", "by_pickup_code", "tenant pickup_code", where="pickup_code IS NOT NULL")
    _index("packages", "by_seller", "tenant seller state kind id")
    _index("packages", "by_state", "tenant state kind id")
    _table(
        "payments",
        "id",
        "id subject customer method currency amount:int created_at:int state version:int paid_at:int? "
        "applied:bool repaid:int action? terms? handle? transaction_id? sandbox:bool problem?",
    )
    _index(
        "payments",
        "by_method",
        "tenant method transaction_id",
        unique=True,
        where="transaction_id IS NOT NULL",
    )
    _index("payments", "by_subject", "tenant subject id")
    _index("payments", "received", "tenant method paid_at id", where="transaction_id IS NOT NULL")
    _table("payouts", "id", "id seller currency amount:int note created_by created_at:int")
    _index("payouts", "by_seller", "tenant seller id")
    _table("picture_files", "id", "id media_type content:bytes", wide=True)
    _table("pictures", "id", "id media_type width:int height:int size:int created_at:int")
    _index("pictures", "by_created_at", "tenant created_at id")
    _table("pools", "id", "id capacity:int taken:int")
    _table("products", "id", "id category? definition", wide=True)
    _index("products", "by_category", "tenant category id", where="category IS NOT NULL")
    _table(
        "provider_accounts",
        "name",
        "name sealed merchant? sandbox:bool created_at:int updated_at:int",
        wide=True,
    )
    _table(
        "reconciliation_differences",
        "run n",
        "run n:int finding kind number transaction_id order_id? our_amount:int? our_currency? "
        "their_amount:int? their_currency?",
    )
    _table("reconciliations", "id", "id provider first_day last_day source figures created_by created_at:int")
    _index("reconciliations", "by_provider", "tenant provider id")
    _table(
        "refund_requests", "id", "id order_id customer scope created_at:int state version:int refund? note?"
    )
    _index("refund_requests", "by_customer", "tenant customer id")
    _index("refund_requests", "by_order_id", "tenant order_id id")
    _index("refund_requests", "by_state", "tenant state id")
    _table("refunds", "id", "id order_id amount:int items reason created_by created_at:int state version:int")
    _index("refunds", "by_order_id", "tenant order_id id")
    _index("refunds", "by_state", "tenant state id")
    _table(
        "repayments",
        "id",
        "id subject payment refund? amount:int created_at:int state version:int method round:int "
        "sent_at:int? settled_at:int? problem?",
    )
    _index("repayments", "by_method", "tenant method sent_at id", where="sent_at IS NOT NULL")
    _index("repayments", "by_state", "tenant state id")
    _index("repayments", "by_subject", "tenant subject id")
    _table(
        "requests",
        "scope key",
        "scope key fingerprint status:int? answer? sealed:bool subject? expires_at:int?",
        wide=True,
    )
    _index("requests", "by_expires_at", "tenant expires_at", where="expires_at IS NOT NULL")
    _table(
        "sagas",
        "id",
        "id customer services expires_at:int state version:int order_id? returned coupons_spent:bool "
        "coupons_returned:bool",
    )
    _table("sellers", "id", "id definition")
    _table("settings", "section", "section value")
    _table("sku_terms", "term block", "term block:int members", wide=True)
    _table(
        "skus",
        "id",
        "id number:int seller product? category? apple_product_id? kind active:bool currencies "
        "search_text definition",
    )
    _index("skus", "by_apple_product_id", "tenant apple_product_id", where="apple_product_id IS NOT NULL")
    _index("skus", "by_category", "tenant category id", where="category IS NOT NULL")
    _index("skus", "by_number", "tenant number", unique=True)
    _index("skus", "by_product", "tenant product id", where="product IS NOT NULL")
    _index("skus", "by_seller", "tenant seller id")
    _index("skus", "on_sale_by_category", "tenant category active", where="category IS NOT NULL")
    _index("skus", "on_sale_by_seller", "tenant seller active")
    _table(
        "staff",
        "id",
        "id login name role seller? active:bool created_at:int password_hash? link_hash? link_expires_at:int",
    )
    _index("staff", "by_login", "tenant login", unique=True)
    _table("staff_actions", "id", "id actor actor_name command subject at:int")
    _index("staff_actions", "by_actor", "tenant actor id")
    _table("statement_lines", "number id", "number id fee:int fee_currency booking")
    _table("tallies", "bucket name label", "bucket:int name label amount:int")
    _table("tenants", "", "name currency timezone created_at:int")
    _table("transfers", "reference", "reference id entries memo created_at:int")
    _table(
        "vouchers",
        "id",
        "id code subject line:int customer sku title sellers currency paid:int subsidy:int "
        "commission:int valid_from:int? expires_at:int? refund_on_expiry:bool state version:int "
        "used_at:int? used_by? used_at_seller? refunded_at:int? refund?",
    )
    _index("vouchers", "by_code", "tenant code", unique=True)
    _index("vouchers", "by_customer", "tenant customer id")
    _index("vouchers", "by_state", "tenant state id")
    _index("vouchers", "by_subject", "tenant subject id")
    _index(
        "vouchers",
        "by_used_at_seller",
        "tenant used_at_seller used_at id",
        where="used_at_seller IS NOT NULL",
    )
    _table("wallets", "customer asset", "customer asset net:int total_in:int total_out:int entries:int")
    _table(
        "webhook_messages",
        "id",
        "id endpoint event type created_at:int due_at:int? state tries:int redeliveries:int attempts",
    )
    _index("webhook_messages", "by_endpoint", "tenant endpoint id")
    _index("webhook_messages", "by_event", "tenant event endpoint", unique=True)
    _index("webhook_messages", "by_state", "tenant state endpoint id")
    _index("webhook_messages", "due", "tenant endpoint due_at id", where="due_at IS NOT NULL")
    _table("wechat_users", "app_id openid", "app_id openid customer linked_at:int")
    _index("wechat_users", "by_customer", "tenant customer app_id linked_at")
