"""How many devices give the distribution of flight times to within a few minutes?

`plan` answers for each ℓ. The answer is then checked as a sceptic would check it, on new seeds,
along with a fleet a third of its size.
"""

from _script import DATA, arguments

import asyncsim as sim

options = arguments(__doc__)
minutes = sim.Empirical.from_file(DATA / "flight_air_time.csv.gz", range=(0, 720))
target, repeats = (5, 20) if options.quick else (2, 50)
candidates = ["histogram"] if options.quick else None

plan = sim.plan(minutes, [1, 2, 4], "wasserstein", target, protocols=candidates, seed=1)
print(plan, end="\n\n")

best = plan.recommended
for players in (best.players, best.players // 3):
    check = sim.compare(
        [(best.protocol, best.options)],
        minutes,
        players,
        best.bits,
        repeats=repeats,
        seed=2,
        baselines=False,
    )
    held = (check[0].losses <= target).sum()
    print(f"with {players:,} players the target held in {held} of {repeats} new runs")
