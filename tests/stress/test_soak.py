"""Ten minutes of everything going wrong at once, on the real daemon. This needs root."""

import json
import random
import signal
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from tests.harness.load import allow_many_files, subscribers
from tests.harness.programs import eventually, run, started
from tests.stress.faults import FAULTS, HISTORY, storm_of_forks
from tests.stress.lab import PLUGIN, SYSCALL, Lab
from tests.stress.settings import SEED, SOAK_SECONDS

# Flatness shows only while one process lives, so the kills have the last part to themselves.
ROUNDS, ROUND_S, KILLS_S = 4, SOAK_SECONDS / 5, SOAK_SECONDS / 5
WITNESSED = ["hook:Step", SYSCALL]


def inflict(lab, seconds, seed):
    """Repeats each fault on a thread of its own. Returns the sums of their counts."""
    over = threading.Event()

    def repeat(number):
        fault, chance, counts = FAULTS[number], random.Random(f"{seed} {number}"), Counter()
        try:
            while not over.is_set():
                counts.update(fault(lab, chance))
                counts[fault.__name__] += 1
        finally:
            over.set()
        return counts

    with ThreadPoolExecutor(len(FAULTS)) as threads:
        counts = threads.map(repeat, range(len(FAULTS)))
        over.wait(seconds)
        over.set()
        return sum(counts, Counter())


def kill_twice(lab, chance):
    """Under load and amid a change, with no room to start in; and then as it has just started."""
    with subscribers(lab.service.address, 200, HISTORY, stderr=subprocess.DEVNULL):
        with started(*lab.service.command("hook", "add", "Sum", "--name", f"k{chance.random()}")):
            time.sleep(chance.uniform(0, 0.05))
            with lab.full_disk():
                lab.kill_and_start()
                assert lab.service.as_reader().snapshots(2)
    lab.kill_and_start()


def check_witness(file):
    """Each sequence number is there once or in a gap, no total falls, and absence has a reason.

    Returns each epoch's last totals, in order, and counts of what was there and lost.
    """
    last_seq, totals, counts = {}, {}, Counter()
    for line in map(json.loads, file.read_text().splitlines()):
        epoch, gap = line["epoch"], line.get("gap")
        first, last = (gap["from"], gap["to"]) if gap else (line["seq"], line["seq"])
        assert last_seq.get(epoch, first - 1) == first - 1, line
        last_seq[epoch] = last
        counts[gap["reason"] if gap else "snapshots"] += last - first + 1
        if gap:
            continue
        now = tuple(sum(filter(None, line["counters"][name]["total"])) for name in WITNESSED)
        assert all(new >= old for new, old in zip(now, totals.get(epoch, now))), line
        totals[epoch] = now
        if len(last_seq) > 1 and "host_wide" not in line:
            continue  # A new service has the column once the plugin has loaded.
        plugin = line["host_wide"]["gauges"][PLUGIN + "frame"]
        assert plugin["value"] is not None or plugin["absent"]["detail"], line
        counts["without the plugin"] += plugin["value"] is None
    assert set(counts) <= {"snapshots", "without the plugin", "missed_tick", "not_watched"}
    return list(totals.values()), counts


def test_soak(tmp_path):
    allow_many_files()
    with ExitStack() as stack:
        lab = Lab(tmp_path, stack)
        # One reader follows the service through it all.
        eventually(
            lambda: lab.service.cli(
                "watch", "-e", PLUGIN + "frame", "--count", 1, status=None
            ).stdout
        )
        output = stack.enter_context((tmp_path / "witness").open("w"))
        columns = ",".join([*WITNESSED, PLUGIN + "frame"])
        watch = ["watch", "--interval", "100ms", "--format", "jsonl", "-e", columns]
        command = lab.service.as_reader().command(*watch)
        witness = stack.enter_context(subprocess.Popen(command, stdout=output, stderr=lab.log))
        stack.callback(witness.kill)

        counts, rests = Counter(), []
        for number in range(ROUNDS):
            counts += inflict(lab, ROUND_S, f"{SEED} {number}")
            assert lab.counted() == (counts["calls"], counts["forks"])
            assert witness.poll() is None
            rests.append(lab.at_rest())
            print(f"\nMB, descriptors and threads at rest: {rests[-1]}", end="")
        print(f"\n{dict(counts)}")
        known = [(counts["calls"], counts["forks"])]

        standing, chance, end = lab.standing(), random.Random(SEED), time.monotonic() + KILLS_S
        while time.monotonic() < end:
            kill_twice(lab, chance)
            assert lab.standing() == standing
            work = storm_of_forks(lab, chance)
            known.append((work["calls"], work["forks"]))
            assert lab.counted() == known[-1]
            eventually(
                lambda: lab.service.snapshots(1)[0]["epoch"]
                in run("tail", "-1", output.name).stdout
            )

        witness.send_signal(signal.SIGINT)
        assert witness.wait() == 0
        lab.service.process.terminate()
        assert lab.service.process.wait() == 0

    totals, witnessed = check_witness(tmp_path / "witness")
    print(f"{2 * len(known) - 2} kills; the witness: {dict(witnessed)}")
    assert [each for each in totals if any(each)] == known

    # The faults did happen.
    assert counts["snapshots that stalled readers lost"] > 0
    assert counts["snapshots of history"] > 5 * 1000 * counts["ask_for_history"]
    assert 0 < witnessed["without the plugin"] < witnessed["snapshots"]
    assert "tell its author" in (tmp_path / "service.log").read_text()

    megabytes, files, threads = zip(*rests)
    assert max(megabytes) <= 1.1 * megabytes[0]
    # A plugin that is waiting to be restarted has no channel and no pidfd.
    assert max(files) <= files[0] + 2 and max(threads) <= threads[0] + 2
