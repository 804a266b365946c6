from tests.support.shop import race, refusal

BUDGET = "/v1/budgets/lab"
LAB = {"project": "Lab", "period": "2027/H1", "currency": "CNY", "cap": 10_000}


def reserve(shop, id, amount, **fields):
    return shop.put(f"{BUDGET}/reservations/{id}", {"amount": amount, **fields})


def act(shop, id, action):
    return shop.post(f"{BUDGET}/reservations/{id}/{action}")


def adjust(shop, id, adjustment, amount):
    return shop.put(
        f"{BUDGET}/reservations/{id}/adjustments/{adjustment}", {"amount": amount, "reason": "Returned"}
    )


async def level(shop):
    budget = await shop.get(BUDGET)
    return budget["reserved"], budget["committed"], budget["available"]


async def history(shop):
    return [(change["what"], change["amount"]) for change in reversed(await shop.all(f"{BUDGET}/history"))]


async def test_reserving_cancelling_and_confirming(shop):
    await shop.put(BUDGET, LAB)
    sent = [await shop.send("PUT", f"{BUDGET}/reservations/A", {"amount": 6000}) for _ in range(2)]
    assert [answer.status_code for answer in sent] == [201, 200]
    assert await level(shop) == (6000, 0, 4000)
    await refusal(reserve(shop, "A", 6500), "amount_conflict")
    assert (await refusal(reserve(shop, "B", 5000), "over_budget"))["available"] == 4000
    assert [(await act(shop, "A", "cancel"))["state"] for _ in range(2)] == ["released"] * 2
    assert (await reserve(shop, "A", 6000))["state"] == "released"
    assert await level(shop) == (0, 0, 10_000)
    await refusal(act(shop, "A", "confirm"), "invalid_state")
    await reserve(shop, "B", 5000)
    assert [(await act(shop, "B", "confirm"))["state"] for _ in range(2)] == ["committed"] * 2
    await refusal(act(shop, "B", "cancel"), "requires_refund_process")
    await refusal(act(shop, "Z", "cancel"), "not_found", 404)
    for amount in (True, 0.5, "5", 0, -1):
        await refusal(reserve(shop, "C", amount), "invalid_request", 400)
    assert await level(shop) == (0, 5000, 5000)
    assert await history(shop) == [
        ("cap_set", 10_000), ("reserved", 6000), ("released", 6000), ("reserved", 5000), ("committed", 5000)
    ]  # fmt: skip
    assert [it["id"] for it in await shop.all(f"{BUDGET}/reservations", state="released")] == ["A"]
    await refusal((await shop.staff("operator")).get(BUDGET), "forbidden", 403)


async def test_identity_is_fixed_and_the_cap_covers_what_is_taken(shop):
    won, lost = await race(shop.put(BUDGET, LAB), shop.put(BUDGET, LAB))
    assert (len(won), lost) == (2, [])
    assert (await refusal(shop.put("/v1/budgets/other", LAB), "budget_exists"))["budget"] == "lab"
    await refusal(shop.put(BUDGET, LAB | {"period": "2028"}), "budget_conflict")
    await reserve(shop, "A", 6000)
    assert (await refusal(shop.put(BUDGET, LAB | {"cap": 5999}), "over_budget"))["least_cap"] == 6000
    assert (await shop.put(BUDGET, LAB | {"cap": 6000}))["available"] == 0
    assert [it["cap"] for it in await shop.all("/v1/budgets", project="Lab")] == [6000]


async def test_races_have_one_winner(shop):
    await shop.put(BUDGET, LAB)
    (winner,), lost = await race(reserve(shop, "A", 6000), reserve(shop, "B", 5000))
    assert lost == ["over_budget"]
    (last,), _ = await race(act(shop, winner["id"], "confirm"), act(shop, winner["id"], "cancel"))
    committed = winner["amount"] if last["state"] == "committed" else 0
    assert await level(shop) == (0, committed, 10_000 - committed)


async def test_adjustments_give_back_at_most_what_was_committed(shop):
    await shop.put(BUDGET, LAB)
    await reserve(shop, "A", 6000)
    await refusal(adjust(shop, "A", "r1", 1), "invalid_state")
    await act(shop, "A", "confirm")
    won, _ = await race(*(adjust(shop, "A", "r1", 2500) for _ in range(4)))
    assert {(it["adjustment"], it["reason"], it["sequence"]) for it in won} == {("r1", "Returned", 4)}
    await refusal(adjust(shop, "A", "r1", 2000), "amount_conflict")
    _, lost = await race(adjust(shop, "A", "r2", 2000), adjust(shop, "A", "r3", 2000))
    assert lost == ["adjustment_exceeds_commitment"]
    assert await level(shop) == (0, 1500, 8500)


async def test_a_reservation_lapses_before_any_job_runs(shop):
    await shop.put(BUDGET, LAB)
    await refusal(reserve(shop, "A", 1, expires_at="2027-02-01"), "invalid_request", 400)
    await reserve(shop, "A", 6000, expires_at="2027-03-01")
    await reserve(shop, "kept", 1000, expires_at="2027-03-01")
    await act(shop, "kept", "confirm")
    shop.clock.advance(days=1)
    await refusal(act(shop, "A", "confirm"), "invalid_state")
    assert (await reserve(shop, "A", 6000))["state"] == "released"
    await reserve(shop, "B", 9000)
    await shop.wait()
    assert await level(shop) == (9000, 1000, 0)
    assert (await history(shop))[-1] == ("expired", 6000)


async def test_reservations_are_listed_by_their_state_now(shop):
    await shop.put(BUDGET, LAB)
    states = {}
    for n, state in enumerate(["reserved", "committed", "released", "lapsed"] * 3):
        id, expiry = f"r{n:02}", "2027-03-02T00:00:00Z" if state != "reserved" else None
        await reserve(shop, id, 1, expires_at=expiry)
        if action := {"committed": "confirm", "released": "cancel"}.get(state):
            await act(shop, id, action)
        states[id] = "released" if state == "lapsed" else state
    shop.clock.advance(days=2)
    for jobs_ran in (False, True):
        for state in set(states.values()):
            listed = await shop.all(f"{BUDGET}/reservations", state=state, limit=2)
            assert [row["id"] for row in listed] == [id for id in states if states[id] == state], jobs_ran
        await shop.wait()


async def test_a_page_of_budgets_takes_two_statements_however_long(shop, statements):
    counts = []
    for size in (1, 30):
        for n in range(size):
            await shop.put(f"/v1/budgets/b{n}", LAB | {"project": f"P{n}"})
        statements.log.clear()
        assert len(await shop.all("/v1/budgets")) == size
        counts.append(len(statements.log))
    assert counts == [2, 2]
