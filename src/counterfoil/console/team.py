"""Who may come in: staff and keys, and the log of what they did."""

from counterfoil.access import keys, staff
from counterfoil.console.fields import seller_field
from counterfoil.kernel.actors import OWNER
from counterfoil.kernel.staff_log import list_staff_actions
from counterfoil.pages import Field, Form, Link, List, Screen, Secret, Visit, page
from counterfoil.pages.columns import code, state, text, time, word


def _standing(member: staff.StaffMember) -> str:
    return "inactive" if not member.active else "active" if member.has_password else "invited"


@page("/staff", OWNER)
async def staff_list(visit: Visit) -> Screen:
    columns = [
        text("name", link="/staff/{id}"),
        text("login"),
        word("role"),
        text("seller", link="/sellers/{seller}"),
        state("state", value=_standing),
    ]
    invite = Form(
        staff.invite_staff,
        ["name login role", await seller_field(visit, hint="Only for a clerk.")],
        title="Invite somebody",
        note="Operators run the catalogue and orders. Finance handles money. A clerk serves one seller.",
        button="Invite",
        then=lambda invitation: _show_link(visit, invitation),
    )
    return Screen(title="Staff", blocks=[List(staff.list_staff, columns, filters="role"), invite])


@page("/staff/{id}", OWNER)
async def staff_member(visit: Visit) -> Screen:
    member = await visit.run(staff.get_staff.of(visit.path["id"]))
    edit = Form(
        staff.put_staff,
        ["name role", await seller_field(visit, hint="Only for a clerk."), "active"],
        edits=member,
        note="A change signs this person out everywhere.",
    )
    renew = Form(
        staff.renew_staff_link,
        given={"id": member.id},
        button="Make a link for a new password",
        then=lambda invitation: _show_link(visit, invitation),
    )
    actions = List(list_staff_actions, _LOG[:1] + _LOG[2:], given={"actor": member.id}, title="Staff log")
    return Screen(title="Staff", subject=member.login, blocks=[edit, actions], buttons=[renew])


def _show_link(visit: Visit, invitation: staff.StaffInvitation) -> Screen:
    link = Secret(
        invitation.link,
        title="One-time link",
        note="Send it to this person now. It is shown only here, and works once within three days.",
    )
    back = Link(label="Done", url=visit.url("/staff"))
    return Screen(title="Staff", subject=invitation.login, blocks=[link], buttons=[back])


@page("/keys", OWNER)
async def key_list(visit: Visit) -> Screen:
    def show(key: keys.CreatedKey) -> Screen:
        secret = Secret(key.secret, title="Secret", note="Copy it now. It is shown only here.")
        back = Link(label="Done", url=visit.url("/keys"))
        return Screen(title="API keys", subject=key.name, blocks=[secret], buttons=[back])

    revoke = Form(
        keys.revoke_key,
        carry=lambda key: {"id": key.id},
        when=lambda key: not key.revoked_at,
        button="Revoke",
        confirm="Whatever uses this key will stop working. Revoke it?",
        danger=True,
    )
    columns = [
        text("name"),
        word("role"),
        text("seller"),
        time("created_at"),
        state("state", value=lambda key: "revoked" if key.revoked_at else "active"),
    ]
    fields: list[str | Field] = ["name role", await seller_field(visit, hint="Only for a clerk.")]
    create = Form(keys.create_key, fields, title="New key", button="Create", then=show)
    return Screen(title="API keys", blocks=[List(keys.list_keys, columns, actions=[revoke]), create])


_LOG = [time("at"), text("actor_name"), word("command"), code("subject")]


@page("/staff-log", OWNER)
async def staff_log(visit: Visit) -> Screen:
    people = await visit.run(staff.list_staff.of(staff.StaffFilter(limit=1000)))
    who = Field("actor", options={member.id: member.name for member in people.data})
    return Screen(title="Staff log", blocks=[List(list_staff_actions, _LOG, filters=[who])])
