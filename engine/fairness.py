"""A queue in which servers take turns, and so do the members of each."""

from collections import Counter, OrderedDict, deque
from collections.abc import Hashable
from typing import Generic, TypeVar

Item = TypeVar("Item")
Sender = tuple[Hashable, Hashable]  # a server, and a member of it


class FairQueue(Generic[Item]):
    def __init__(self) -> None:
        self._servers: OrderedDict[Hashable, OrderedDict[Hashable, deque[Item]]] = OrderedDict()
        self._counts: Counter[Hashable] = Counter()  # by server
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def items(self) -> list[Item]:
        return [item for members in self._servers.values() for line in members.values() for item in line]

    def put(self, sender: Sender, item: Item) -> None:
        server, member = sender
        self._servers.setdefault(server, OrderedDict()).setdefault(member, deque()).append(item)
        self._counts[server] += 1
        self._length += 1

    def take(self) -> Item:
        """The oldest item of the member whose turn it is."""
        server, members = next(iter(self._servers.items()))
        member, line = next(iter(members.items()))
        self._servers.move_to_end(server)
        members.move_to_end(member)
        return self._removed(server, member, line.popleft())

    def shed(self) -> Item:
        """The newest item of the busiest member of the busiest server. Of equals, the latest to come gives way."""
        server = max(reversed(self._servers), key=self._counts.__getitem__)
        member, line = max(reversed(self._servers[server].items()), key=lambda pair: len(pair[1]))
        return self._removed(server, member, line.pop())

    def _removed(self, server: Hashable, member: Hashable, item: Item) -> Item:
        self._length -= 1
        self._counts[server] -= 1
        if not self._servers[server][member]:
            del self._servers[server][member]
        if not self._servers[server]:
            del self._servers[server], self._counts[server]
        return item
