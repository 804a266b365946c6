"""A newcomer's payment provider. Its notice is the account's password and a payment's number."""

from dataclasses import replace

from pydantic import SecretStr

from counterfoil.providers import BadNotice, Credentials, Notice
from counterfoil.providers.pretend import PretendProvider


class ToyCredentials(Credentials):
    toy_password: SecretStr


class Toy(PretendProvider):
    books = None

    def __init__(self, account, wiring):
        super().__init__(wiring.now, "https://toy.example/pay")
        self.__dict__ = Toy.books = Toy.books or vars(self)
        self._account = account

    async def read_notice(self, headers, body):
        password, number = body.decode().split()
        if password != self._account.toy_password.get_secret_value():
            raise BadNotice("forged", "That is not the password.")
        self._payments[number] = payment = replace(self.pay(number), sandbox=False)
        return Notice(number, payment)

    async def statement(self, day):
        yield []
        async for page in super().statement(day):
            yield page


CREDENTIALS, PROVIDER = ToyCredentials, Toy
