"""Sessions, and the route that each directory is used to."""

import hashlib
import secrets
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa

from runtime.database import upsert
from runtime.tables.agents import habits, sessions
from runtime.wire import decode, encode
from schemas.agents import Bid, NewSession, Route, Target, Wish
from schemas.errors import Conflict

_NAMED = sa.select(sessions).where(sessions.c.name == sa.bindparam("name"))
_CHANGE = sessions.update().where(sessions.c.key == sa.bindparam("which")).returning(sessions)
_CHANGE_HELD = (
    sessions.update()
    .where(sessions.c.name == sa.bindparam("which"), sessions.c.holder == sa.bindparam("here"))
    .returning(sessions)
)
_HABIT = sa.select(habits.c.route).where(habits.c.directory_hash == sa.bindparam("hash"))


@dataclass(frozen=True)
class Session:
    name: str
    thread: str
    directory: str
    mcp_servers: bytes
    key: str = field(default_factory=lambda: secrets.token_hex(16))
    target: Target | None = None
    provider: str = ""
    model: str = ""
    holder: str = ""
    host: str = ""
    moves: int = 0
    handle: str = ""

    @classmethod
    def new(cls, wanted: NewSession) -> "Session":
        return cls(wanted.session, wanted.thread, wanted.directory, encode(wanted.mcp_servers))

    @classmethod
    def of(cls, row: sa.Row[*tuple[Any, ...]]) -> "Session":
        return cls(**{name: getattr(row, name) for name in cls.__dataclass_fields__})

    def routed(self, route: Route) -> "Session":
        return replace(self, target=route.target, provider=route.provider, model=route.model)

    def route_for(self, wish: Wish, skills: list[str]) -> Route | None:
        """None if it has no provider yet, or the wish is for another."""
        if not (self.target and wish.admits(self.target, self.provider)):
            return None
        model = wish.model or self.model
        return Route(target=self.target, provider=self.provider, model=model, skills=skills)


def find(db: sa.Connection, name: str) -> Session | None:
    row = db.execute(_NAMED, {"name": name}).first()
    return Session.of(row) if row else None


def create(db: sa.Connection, session: Session) -> None:
    insert = upsert(db, sessions).values(**vars(session), used_at=datetime.now(UTC))
    if not db.scalar(insert.on_conflict_do_nothing().returning(sessions.c.key)):
        raise Conflict("Another request has just started a session with this id.")


def choose(db: sa.Connection, key: str, target: Target | None, provider: str) -> None:
    unused = sessions.update().where(sessions.c.key == key, sessions.c.holder == "")
    if not db.execute(unused.values(target=target, provider=provider)).rowcount:
        raise Conflict("A session keeps the provider of its first prompt. Start a new one.")


def change(db: sa.Connection, /, key: str, **values: object) -> Session | None:
    """Marks a session as used, and locks it for the rest of the transaction."""
    row = db.execute(_CHANGE, {"which": key, "used_at": datetime.now(UTC), **values}).first()
    return Session.of(row) if row else None


def use_held(db: sa.Connection, name: str, holder: str) -> Session | None:
    """The same, for a session that this worker holds."""
    row = db.execute(_CHANGE_HELD, {"which": name, "here": holder, "used_at": datetime.now(UTC)}).first()
    return Session.of(row) if row else None


def move(db: sa.Connection, seen: Session, route: Route, bid: Bid) -> None:
    """Gives a session to the bidder, unless a rival has moved it since it was seen."""
    unmoved = sessions.update().where(sessions.c.key == seen.key, sessions.c.moves == seen.moves)
    place = {"holder": bid.queue, "host": bid.host, "moves": seen.moves + 1}
    db.execute(unmoved.values(**place, target=route.target, provider=route.provider))


def remember(db: sa.Connection, session: Session, route: Route) -> None:
    """Keeps the route of a turn that succeeded, for the session and for its directory."""
    route = route.model_copy(update={"skills": []})
    if route.model != session.model:
        change(db, session.key, model=route.model)
    if session.directory and habit(db, session.directory) != route:
        insert = upsert(db, habits).values(directory_hash=_hash(session.directory), route=encode(route))
        db.execute(
            insert.on_conflict_do_update(index_elements=["directory_hash"], set_={"route": encode(route)})
        )


def habit(db: sa.Connection, directory: str) -> Route | None:
    stored = db.scalar(_HABIT, {"hash": _hash(directory)})
    return Route(**decode(stored)) if stored else None


def forget(db: sa.Connection, key: str) -> None:
    db.execute(sessions.delete().where(sessions.c.key == key))


def prune(db: sa.Connection, keep_days: float) -> None:
    db.execute(sessions.delete().where(sessions.c.used_at < datetime.now(UTC) - timedelta(days=keep_days)))


def _hash(directory: str) -> str:
    return hashlib.sha256(directory.rstrip("/").encode()).hexdigest()
