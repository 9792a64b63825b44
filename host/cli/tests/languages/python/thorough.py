"""Uses every kind of setting, every function of the host, a ledger and shares of its own."""

from apportion_policy import Needs, Scope, Settings, host
from apportion_policy.fairness import Claimant, Kind, Place, Shares, weighted_share
from apportion_policy.ledger import Entry, Ledger, balance
from apportion_policy.order import by_arrival
from apportion_policy.run import began
from apportion_policy.words import say_why


def describe(job: Claimant) -> str:
    queue = job.parent
    root, standing = host.parent(queue), host.lookup(queue)
    assert root is not None and standing is not None
    facts = [
        host.name(job.id),
        host.user(job.id),
        host.name(host.children(root)[0]),
        host.resources()[1],
        host.resource_index("memory"),
        int(host.guaranteed(queue)[0]),
        int(standing.weight),
        int(host.now()),
    ]
    return " ".join(map(str, facts))


def ration(job: Claimant) -> Place:
    used = [*balance(job.parent), 0][0]
    say_why(job.id, f"used {used:.0f} since {began():.0f} €")
    return Place(key=used, hold=used >= 1000)


def settled(entry: Entry, elapsed: float) -> list[float]:
    used, time, *_ = [*entry.balance, 0, 0]
    return [used + entry.used[0], time + elapsed, entry.wanted[0]]


class Policy(Shares, Ledger):
    name = "thorough"
    version = "0.1.0"
    needs = Needs.CLOCK | Needs.SHARE | Needs.HOLD
    scope = Scope.FLAT
    interval = 86400

    def __init__(self, settings: Settings) -> None:
        by_arrival(estimate=True, user=True, labels=True)
        self.part = settings.number("part", 0.25)
        self.describes = settings.flag("describe")
        self.mistake = settings.choice("mistake", ("none", "exception", "tier"), "none")

    def rank(self, claimant: Claimant) -> Place:
        if self.mistake == "exception":
            raise LookupError("no such tenant")
        if self.mistake == "tier":
            return Place(tier=0.5)  # type: ignore[arg-type]
        if self.describes and claimant.kind is Kind.JOB:
            host.log(describe(claimant))
        if host.label(claimant.id, "rationed"):
            return ration(claimant)
        # A cycle, which only the garbage collector frees.
        notes: list[object] = [host.label(claimant.id, "note")]
        notes.append(notes)
        return Place(tier=len(str(notes[0])), key=weighted_share(claimant))

    def divide(self, queues: list[Claimant]) -> list[list[float]]:
        return [[it.capacity * self.part for it in queue.accounts] for queue in queues]

    def settle(self, elapsed: float, queues: list[Entry]) -> list[list[float]]:
        return [settled(entry, elapsed) if elapsed else entry.balance for entry in queues]
