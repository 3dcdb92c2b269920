"""A noninteractive and an interactive protocol against the same bound.

`likelihood` asks once; `adaptive` chooses later questions from earlier answers. A dense instance
is equally hard everywhere, so there is nothing for later questions to aim at.
"""

from _script import arguments

import asyncsim as sim
from asyncsim.experiments.assouad import assouad_game
from asyncsim.lower_bounds import Ball
from asyncsim.plots.game import plot_games

options = arguments(__doc__)
ball, bits = Ball(s=1, p=2, radius=8, wavelet="db3"), 2
sizes, repeats = ([2**10], 2) if options.quick else ([2**k for k in range(13, 23, 3)], 6)
rivals = [sim.protocol("likelihood"), sim.protocol("adaptive", rounds=2 if options.quick else 4)]

games = []
for players in sizes:
    for protocol in rivals:
        games.append(assouad_game(protocol, ball, players, bits, repeats=repeats, seed=1))
        print(games[-1], end="\n\n")
plot_games(games, options.out / "assouad-interactive.png")
