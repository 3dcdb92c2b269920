"""From a simulation to a fleet: check the firmware bit for bit, then read the fleet's log.

The "firmware" here is four lines of integer arithmetic that know nothing of asyncsim. A first build
packs its bits in the wrong order, which the test vectors and a diff both catch.
"""

import csv

import numpy as np
from _script import DATA, arguments

import asyncsim as sim
from asyncsim.replaying import encoder_vectors

BITS, BINS, RANGE = 3, 70, (0, 700)


def firmware(device, minutes, wrong_order=False):
    """The `histogram` encoder: each device watches one block of seven bins."""
    fraction = round((minutes - RANGE[0]) / (RANGE[1] - RANGE[0]) * 2**32)
    block, place = divmod(min(fraction * BINS >> 32, BINS - 1), 2**BITS - 1)
    message = place + 1 if block == device % (BINS // (2**BITS - 1)) else 0
    return format(message, f"0{BITS}b")[:: -1 if wrong_order else 1]


options = arguments(__doc__)
devices = 20_000 if options.quick else 300_000
protocol = sim.protocol("histogram", bins=BINS)
build = {"protocol": protocol, "players": devices, "bits": BITS, "domain": RANGE}
flights = sim.Empirical.from_file(DATA / "flight_air_time.csv.gz", range=RANGE)

vectors = encoder_vectors(**build, count=200)
for name, wrong_order in (("first build", True), ("second build", False)):
    passed = sum(firmware(v.player, v.value, wrong_order) == v.message for v in vectors)
    print(f"{name}: {passed} of {len(vectors)} test vectors pass")

rng = np.random.default_rng(1)
minutes = rng.choice(flights.values, devices).tolist()
right, wrong = (
    sim.import_log([(d, firmware(d, m, bug)) for d, m in enumerate(minutes)], **build)
    for bug in (False, True)
)
print(f"\nThe two builds on the same fleet:\n{right.diff(wrong)}")

# The log arrives in any order, and a fifth of the devices never report.
log = options.out / "fleet_log.csv"
with log.open("w", newline="") as file:
    heard = rng.permutation(devices)[: devices * 4 // 5].tolist()
    csv.writer(file).writerows([("device", "bits"), *((d, firmware(d, minutes[d])) for d in heard)])
fleet = sim.import_log(log, **build)
estimate = sim.replay(fleet).result
print(f"\n{fleet}\n")
for level in (0.1, 0.5, 0.9):
    found, true = estimate.quantile(level), flights.quantile(level)
    print(f"{level:g}-quantile of air time: {found:.0f} minutes (true {true:.0f})")

fleet.save(options.out / "fleet.asim")
sim.write_report(fleet, options.out / "fleet.html")
print(f"\nwrote fleet_log.csv, fleet.asim and fleet.html to {options.out}")
