"""Signing in through WeChat, racing for a link token, and losing one's tokens."""

import asyncio
import json

from tests.simulator import operation


async def set_up(shop):
    await shop.put("/v1/providers/wechat_login", {"credentials": shop.world.fakes.wechat_login.credentials})
    shop.wechat_customers, shop.lost_tokens = {}, []


async def _log_in(shop, openid, **more):
    """A code works once, so each attempt has its own, as in a mini program."""
    world = shop.world
    for _ in range(100):
        body = {"code": world.fakes.wechat_login.code_for(openid), **more}
        headers = {"authorization": f"Bearer {shop.public}"}
        status, answer = await world.machine.request("POST", "/v1/sessions/wechat", headers, body)
        assert status in (200, 409, 503), f"A login answered {status}: {answer}"
        if status != 503:
            return json.loads(answer)
        await world.recover(stalled=False)
    raise AssertionError("A login was never answered.")


@operation(0.5)
async def log_in_twice_at_once(shop):
    openid = f"user-{shop.random.randrange(200)}"
    for session in await asyncio.gather(_log_in(shop, openid), _log_in(shop, openid)):
        assert shop.wechat_customers.setdefault(openid, session["customer"]) == session["customer"]
        assert (await shop.get("/v1/me", token=session["token"]))["id"] == session["customer"]


@operation(0.3)
async def race_for_a_link_token(shop):
    student, users = shop.unique("student"), [shop.unique("rival") for _ in range(3)]
    await shop.put(f"/v1/customers/{student}", {})
    link = (await shop.post(f"/v1/customers/{student}/link-tokens", {}))["token"]
    await asyncio.gather(*(_log_in(shop, user, link_token=link) for user in users))
    became = [(await _log_in(shop, user))["customer"] for user in users]
    assert became.count(student) == 1, f"One link token made these customers: {became}"


@operation(0.5)
async def lose_a_token(shop):
    path = f"/v1/customers/{shop.unique('leaver')}"
    await shop.put(path, {})
    token = (await shop.post(f"{path}/tokens"))["token"]
    await (shop.send("DELETE", f"{path}/tokens") if shop.chance(0.5) else shop.put(path, {"active": False}))
    shop.lost_tokens.append(token)


async def before_round(shop):
    """A node that failed to hear of its own commit may honour a token for half a second more."""
    while shop.lost_tokens:
        answer = await shop.get("/v1/me", token=shop.lost_tokens.pop(), refuse={"unauthorized": True})
        assert not answer, "A token outlived its revocation."
