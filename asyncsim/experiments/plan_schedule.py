"""The order in which a plan's rows get their runs.

Runs go out in batches, and each batch follows from the losses of those before it. So neither the
load nor the number of workers can change a plan, unless the user sets a time limit.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from asyncsim._base.coins import derive_seed
from asyncsim.experiments.plan_search import CLOSE, CONFIRM, RECOMMEND, ROUGH, Search
from asyncsim.experiments.pool import Pool
from asyncsim.experiments.runner import RunSummary, Task

_TIE = 1.15  # answers closer than this are within the search's noise
_A_ROW = 30  # the runs that the short test takes on average, with its false starts


@dataclass(eq=False)
class Row:
    """A protocol under one set of conditions. Only an `eligible` one can be recommended."""

    task: Task
    search: Search
    eligible: bool
    runs: list[tuple[int, RunSummary]] = field(default_factory=list)
    too_slow: bool = False

    @property
    def rank(self) -> float:
        """Lower is better. In a tie one round beats several, being simpler to deploy and to run."""
        return self.search.answer * (_TIE if any(run.rounds > 1 for _, run in self.runs) else 1)


@dataclass
class Schedule:
    """Spends `budget` runs on the rows. The recommendation may go past it, up to `most_runs`."""

    rows: list[Row]
    target: float
    seed: int
    budget: int
    most_runs: int
    progress: Callable[[int, int], None] | None
    until: float = math.inf
    runs: int = 0
    cut_short: bool = False

    def complete(self, pool: Pool) -> Row | None:
        """Do the runs. Returns the row to recommend, if any was confirmed."""
        self._run(pool, self.rows, ROUGH)
        # Rough estimates are too noisy to prefer fewer bits, so the most bits get a look as well.
        leaders = self._leaders()
        widest = sorted(leaders, key=lambda row: -row.task.conditions.bits)
        self.cut_short |= any(self._time_for(row, pool) < 2 * RECOMMEND for row in leaders[:1])
        if not self.cut_short and self.most_runs - self.runs >= 2 * RECOMMEND:
            self._run(pool, list(dict.fromkeys(leaders[:2] + widest[:2])), CLOSE)
            self._run(pool, self._leaders()[:2], CLOSE)
        tested: list[Row] = []
        while True:
            leaders = [row for row in self._leaders() if row not in tested]
            best = self._best()
            if best and best not in tested:
                chosen, need = [best], RECOMMEND
            elif leaders and not best:
                chosen, need = leaders[:1], RECOMMEND
            else:
                rest = [r for r in self._by_promise() if r not in tested and not r.search.passed()]
                chosen, need = rest[: max(0, self.budget - self.runs) // _A_ROW], CONFIRM
            if not chosen:
                return best
            self._run(pool, chosen, need)
            # A row that beats the recommendation on a few runs comes round again for all of them.
            tested += [row for row in chosen if need == RECOMMEND or not row.search.passed()]

    def _leaders(self) -> list[Row]:
        """The rows that may yet be recommended, with the fewest players first."""
        rows = [r for r in self.rows if r.eligible and not (r.too_slow or r.search.unreachable)]
        return sorted(rows, key=lambda row: row.rank)

    def _by_promise(self) -> list[Row]:
        """The best protocol under each set of conditions, and then the others."""
        rows = sorted(self.rows, key=lambda row: (not row.eligible, row.rank))
        rows = [row for row in rows if not (row.too_slow or row.search.unreachable)]
        places = [row.task.conditions for row in rows]
        return sorted(rows, key=lambda row: rows[places.index(row.task.conditions)] is not row)

    def _best(self) -> Row | None:
        """The confirmed row with the fewest players; in a tie, the better tested."""
        return min(
            (row for row in self.rows if row.eligible and row.search.passed()),
            key=lambda row: row.rank / (_TIE if row.search.passed(RECOMMEND) else 1),
            default=None,
        )

    def _run(self, pool: Pool, rows: list[Row], need: int) -> None:
        """Advance the rows' searches side by side, until each has what it needs."""
        while self.runs < self.most_runs:
            owners: dict[Task, Row] = {}
            for row in rows:
                # The long test is made only if its failure would leave runs for a short one.
                lacking = RECOMMEND - row.search.tally(row.search.players)[1]
                enough = self.most_runs - self.runs >= lacking + 2 * CONFIRM
                aim = need if enough else min(need, CONFIRM)
                count = 0 if row.too_slow else row.search.request(aim)
                place = replace(row.task.conditions, players=row.search.players)
                # Rows share their seeds, so that luck with the samples does not rank them.
                for repeat in range(len(row.runs), len(row.runs) + count):
                    seed = derive_seed(self.seed, "plan", repeat)
                    owners[row.task._replace(conditions=place, repeat=repeat, seed=seed)] = row
            if not (tasks := list(owners)[: self.most_runs - self.runs]):
                return
            rows, found = list(dict.fromkeys(owners.values())), {}
            for task, run in pool.run(tasks, self.until):
                found[task], self.runs = run._replace(settings={}), self.runs + 1
                if self.progress is not None:
                    self.progress(self.runs, max(self.budget, self.runs))
            for task in filter(found.__contains__, tasks):  # as sent, not as they came back
                row, (loss,) = owners[task], found[task].losses
                assert loss is not None
                row.runs.append((task.conditions.players, found[task]))
                row.search.add(loss / self.target)
            # Under a time limit, a row that is too slow to be confirmed makes way for the others.
            for row in self.rows:
                row.too_slow = self._time_for(row, pool) < CONFIRM / 2
                self.cut_short |= row.too_slow

    def _time_for(self, row: Row, pool: Pool) -> float:
        """How many more of the row's runs the time limit allows: infinitely many without one."""
        seconds = min((run.seconds for _, run in row.runs[-2:]), default=0)
        return (self.until - time.monotonic()) * pool.size / max(seconds, 1e-6)
