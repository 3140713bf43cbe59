"""The fair queue, against plain lists."""

from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from beamchat.engine.fairness import FairQueue

senders = st.tuples(st.integers(0, 2), st.integers(0, 2))


@given(st.lists(senders | st.sampled_from(["take", "shed"]), max_size=80))
def test_nothing_is_lost_nobody_is_served_twice_while_another_waits_and_the_busiest_gives_way(steps):
    queue, waiting = FairQueue(), []  # of (server, member, number)
    passed_over = set()  # (who waits, who was served meanwhile), of servers and of one server's members

    for number, step in enumerate([*steps, *["take"] * len(steps)]):
        if isinstance(step, tuple):
            waiting.append((*step, number))
            queue.put(step, waiting[-1])
        elif waiting:
            server, member, _ = item = getattr(queue, step)()
            own = [each for each in waiting if each[:2] == (server, member)]
            servers = Counter(each[:1] for each in waiting)
            members = Counter(each[:2] for each in waiting if each[0] == server)
            assert item == own[0 if step == "take" else -1]
            for served, rivals in (((server,), servers), ((server, member), members)):
                if step == "shed":
                    assert rivals[served] == max(rivals.values())
                else:
                    turn = {(rival, served) for rival in rivals if rival != served}
                    assert passed_over.isdisjoint(turn)
                    passed_over = {pair for pair in passed_over if pair[0] != served} | turn
            waiting.remove(item)
            present = {each[:length] for each in waiting for length in (1, 2)}
            passed_over = {pair for pair in passed_over if pair[0] in present}
        assert len(queue) == len(waiting) and sorted(queue.items()) == sorted(waiting)

    assert not any(vars(queue).values())  # nothing is remembered of a sender who has left
