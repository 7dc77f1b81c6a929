"""Checking a password, at a pace that makes guessing useless."""

from datetime import timedelta

from django.contrib.auth.hashers import make_password

from console.access.accounts import LONGEST_PASSWORD, set_password
from console.access.models import Guess, User
from reconciler import Actor
from reconciler.audit import auditing
from reconciler.models import exclusive
from reconciler.policy.authority import NotAllowedError
from reconciler.utils import clock, format_duration, storable

WINDOW = timedelta(minutes=15)
MOST_FOR_A_NAME_FROM_AN_ADDRESS = 5
MOST_FOR_A_NAME_OR_FROM_AN_ADDRESS = 50


class ThrottledError(NotAllowedError):
    pass


def checked(name: str, password: str, address: str) -> User:
    name = storable(name, 150)
    password = storable(password, LONGEST_PASSWORD + 1)
    # Counted before it is checked, or guesses sent side by side would all get through.
    with exclusive():
        Guess.objects.filter(made_at__lt=clock.now() - WINDOW).delete()
        for_name = Guess.objects.filter(username=name)
        from_address = Guess.objects.filter(address=address)
        if (for_name & from_address).count() >= MOST_FOR_A_NAME_FROM_AN_ADDRESS or (
            max(for_name.count(), from_address.count()) >= MOST_FOR_A_NAME_OR_FROM_AN_ADDRESS
        ):
            raise ThrottledError(f"There have been too many wrong passwords; try again in {format_duration(WINDOW)}.")
        Guess.objects.create(username=name, address=address, made_at=clock.now())
    user = User.objects.filter(username=name, is_local=True, is_active=True).first()
    if user is None or not user.has_password:
        make_password(password)  # so that the time taken does not tell which names exist
    elif user.check_password(password):
        (for_name & from_address).delete()
        return user
    raise NotAllowedError("That name and password do not match.")


def change_own(actor: Actor, old: str, new: str) -> User:
    with auditing.attempt(actor, "change-password"):
        user = checked(actor.name, old, actor.address)
    set_password(user, new)
    with exclusive():
        user.save(update_fields=["password"])
        auditing.done(actor, "change-password")
    return user
