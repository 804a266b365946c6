import pytest

from counterfoil.kernel.storage import Statement, metadata
from tests.support.shop import ADDRESS, Client, refusal


async def unauthorized(client):
    await refusal(client.get("/v1/assets"), "unauthorized", 401)


async def test_no_secret_is_stored_readable_yet_its_answer_replays(shop):
    body = {"name": "Till", "role": "operator"}
    key = await shop.post("/v1/keys", body, key="k")
    assert await shop.post("/v1/keys", body, key="k") == key
    secrets = [key["secret"], shop.token, (await shop.buyer()).token, (await shop.guest()).token]
    async with shop.engine.database.snapshot(bulk=True) as session:
        stored = repr(
            [await session.fetch(Statement(table.select()), {}) for table in metadata.tables.values()]
        )
    assert key["id"] in stored
    assert not any(secret[-40:] in stored for secret in secrets)


async def test_a_revoked_key_stops_at_once_but_the_last_owners_stays(shop):
    operator = await shop.staff("operator")
    await operator.get("/v1/assets")
    await shop.delete(f"/v1/keys/{operator.id}")
    await unauthorized(operator)
    (own,) = [key for key in await shop.all("/v1/keys") if key["role"] == "owner"]
    await refusal(shop.delete(f"/v1/keys/{own['id']}"), "last_owner_key")


async def test_a_token_with_another_secret_is_refused(shop):
    await shop.get("/v1/assets")
    await unauthorized(Client(shop.http, shop.token[:-40] + "0" * 40))


async def test_tokens_end_by_signing_out_by_revocation_and_after_thirty_days(shop):
    phone, laptop = await shop.buyer(), await shop.buyer()
    await phone.delete("/v1/sessions/current")
    await unauthorized(phone)
    await laptop.get("/v1/me")
    await shop.delete("/v1/customers/buyer/tokens")
    await unauthorized(laptop)
    fresh = await shop.buyer()
    await shop.wait(days=29)
    await fresh.get("/v1/me")
    await shop.wait(days=1)
    await unauthorized(fresh)


async def test_a_returning_customers_new_token_needs_no_look_up_yet_can_be_revoked_at_once(shop, statements):
    await shop.buyer()
    returning = await shop.buyer()
    statements.log.clear()
    assert (await returning.get("/v1/me"))["id"] == "buyer"
    assert not [sql for sql in statements.log if "credentials" in sql]
    unused = await shop.buyer()
    await shop.delete("/v1/customers/buyer/tokens")
    await unauthorized(unused)


async def test_an_inactive_customer_can_neither_sign_in_nor_be_bought_for(shop):
    await shop.sku("a")
    buyer = await shop.buyer()
    await shop.put("/v1/customers/buyer", {"active": False})
    await unauthorized(buyer)
    await unauthorized(await shop.buyer(funds=0))
    checkout = {"lines": [{"sku": "a", "quantity": 1}]}
    await refusal(shop.post("/v1/checkouts", checkout, customer="buyer"), "customer_inactive")
    await shop.put("/v1/customers/buyer", {"name": "Back", "vip": True})
    assert (await buyer.get("/v1/me"))["vip"] == 1
    assert await buyer.balance() == 100_000


async def test_a_patch_changes_only_the_settings_it_names(shop):
    await shop.patch("/v1/settings", {"checkout_ttl_seconds": 5})
    await shop.patch("/v1/settings", {"payment_ttl_seconds": 7})
    settings = await shop.get("/v1/settings")
    assert (settings["checkout_ttl_seconds"], settings["payment_ttl_seconds"]) == (5, 7)
    await refusal(shop.patch("/v1/settings", {"checkout_ttl_seconds": 0}), "invalid_request", 400)


@pytest.mark.parametrize(
    "key",
    [{"role": "clerk", "seller": "nobody"}, {"role": "finance", "seller": "default"}, {"role": "system"}],
)
async def test_a_key_needs_a_real_role_and_only_a_clerk_a_seller(shop, key):
    await refusal(shop.post("/v1/keys", {"name": "K", **key}), "invalid_request", 400)


async def test_the_staff_log_names_who_did_what(shop):
    operator = await shop.staff("operator")
    await operator.put("/v1/customers/c", {"name": "Private"})
    (entry,) = await shop.all("/v1/staff-log", actor=operator.id)
    assert (entry["actor_name"], entry["command"], entry["subject"]) == ("operator", "put_customer", "c")


async def test_an_address_book_always_has_one_default(shop):
    await shop.sku("a")
    buyer, other = await shop.buyers(2)

    async def book():
        return [(entry["street"], entry["default"]) for entry in await buyer.all("/v1/addresses")]

    await buyer.post("/v1/addresses", ADDRESS | {"street": "first"})
    second = await buyer.post("/v1/addresses", ADDRESS | {"street": "second"})
    assert await book() == [("first", True), ("second", False)]
    await buyer.put(f"/v1/addresses/{second['id']}", ADDRESS | {"street": "moved", "default": True})
    assert await book() == [("moved", True), ("first", False)]
    assert (await buyer.checkout({"a": 1}, address_id="default"))["address"]["street"] == "moved"
    await refusal(other.checkout({"a": 1}, address_id=second["id"]), "not_found", 404)
    await buyer.delete(f"/v1/addresses/{second['id']}")
    assert await book() == [("first", True)]
