"""The sparse game: a few tall bumps hide among many places, and the loss has r > p.

Thresholding leaves the empty places alone, while the linear estimator adds noise to all of them.
"""

from _script import arguments

import asyncsim as sim
from asyncsim.experiments.assouad import assouad_game
from asyncsim.experiments.informed import Informed
from asyncsim.lower_bounds import Ball, hard_family
from asyncsim.plots.game import plot_games

options = arguments(__doc__)
ball, bits, r = Ball(s=1.1, p=1, wavelet="haar"), 4, 2
sizes, repeats = ([2**14, 2**16], 6) if options.quick else ([2**k for k in range(14, 21, 2)], 100)
paper = [sim.protocol(name, wavelet="haar") for name in ("single-level", "multi-level")]

games = []
for players in sizes:
    family = hard_family(ball, players, bits, r, kind="sparse")
    for protocol in (Informed(family), *paper):
        games.append(assouad_game(protocol, family, players, bits, r=r, repeats=repeats, seed=1))
        print(games[-1], end="\n\n")
plot_games(games, options.out / "assouad-sparse.png")
