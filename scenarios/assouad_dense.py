"""The dense game: every bump has a random sign, and most signs must stay unknown.

The informed protocol is told the family, so it shows how much slack the bound has.
"""

from _script import arguments

import asyncsim as sim
from asyncsim.experiments.assouad import assouad_game
from asyncsim.experiments.informed import Informed
from asyncsim.lower_bounds import Ball, hard_family
from asyncsim.plots.game import plot_games

options = arguments(__doc__)
ball, bits = Ball(s=0.5, p=2, wavelet="haar"), 4
sizes, repeats = ([2**14, 2**17], 4) if options.quick else ([2**k for k in range(14, 23, 2)], 30)

games = []
for players in sizes:
    family = hard_family(ball, players, bits, kind="dense")
    single_level = sim.protocol("single-level", wavelet="haar", smoothness=ball.s)
    for protocol in (Informed(family), sim.protocol("histogram"), single_level):
        games.append(assouad_game(protocol, family, players, bits, repeats=repeats, seed=1))
        print(games[-1], end="\n\n")
plot_games(games, options.out / "assouad-dense.png")
