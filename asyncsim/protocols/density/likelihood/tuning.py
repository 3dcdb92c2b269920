"""The tuned constants of the fit and of later rounds. None changes what a first round asks.

tools/tune_fit.py measures the effect of changing any of them.
"""

# The grid
LOCATING_CELLS = 96
MOST_ZOOMS = 14
LATER_ZOOMS = 4
HEAVY_CELL = 0.05
"""The rough fit zooms in until no cell holds more."""
CELL_COUNT = 0.3
"""The rough fit's prior: this many imaginary samples in each cell."""
PILOT_BLUR = 1.5
"""The rough fit is blurred over this many cells before it sets the grid and the weights."""
LEAST_COUNT = 1.0
SMOOTH_SHARE = 0.8
"""The answers are weighed by a mixture of a smooth fit, in this share, and the rough one."""
SMOOTH_ROOM = 2.0
"""That share falls if the smooth fit's chi-square is worse by more than this for each cell."""
CELLS = 160
EARLY_CELLS = 0.88
"""A fit that only serves to choose the next round's questions has this share of the cells."""
GROWTH = ((23, 33), (1, 2.5))
"""Between these numbers of binary digits in n·min(2^ℓ, 32), the cells grow by these factors."""
CELL_SHARES = (0.2, 0.2, 0.15, 0.45)
"""The shares of cells placed by width, by √(width · mass), by mass and by change in density."""
SPLIT_ABOVE = 4.0
"""A later round cuts each cell whose squared error may be this many times the mean of all."""
MOST_SPLITS = 30
"""The most edges that this adds in one round."""

# Atoms
EXACT_ODDS = 4.0
"""The log odds that hashes must give for a value's digits."""
ATOM_ODDS = 6.0
"""The log odds that all the finest questions must give for the roundest value in a cell."""
STEP_ODDS = 6.0
WHOLE_SHARE = 0.88
"""A step is taken only if the share of values on its multiples may be this large."""
OWN_ATOM = 0.03
"""A rounded value with this much mass is fitted by itself, whatever its neighbours have."""
NO_TIES = 0.85
USUAL_TIES = (1e-3, 0.3)
"""For intervals, the prior: no ties with that chance, else a chance of a tie between these."""
SPARSE_TIES = 0.012
SPARSE_TRUST = ((16, 28), (0.0, 0.75))
SPARSE_COUNT = 0.07
"""From that chance of hidden ties, and by the degrees of freedom, the estimate is moved that far to
a rough fit with this share of `CELL_COUNT`."""

# Combs
BLURS = (0.01, 0.4)
"""The least and greatest width of a tooth, in steps."""
LEAST_SHARE = 0.2
COMB_STEPS = 8
"""The most Gauss-Newton steps for one comb."""
ROUGH_HANDICAP = 15.0
"""The log-likelihood that the rough fit is taken to have gained by following the noise."""
COMB_LIMITS = (((0.04, 0.12), (0.85, 0.35)), ((0.04, 0.12), (1, 25)), ((0.1, 0.2), (0.2, 0.8)))
"""By the mass of its heaviest tooth: the share of the misfit that a comb may leave, the log odds
that it needs, and its least share. A false comb would keep the fit from zooming in on atoms."""
TIES_SLACK = 6.0
"""The ties that a comb implies must be within this factor of those that are seen."""
SURE_COMB_ODDS = 10.0
"""Below these log odds, intervals take in the whole gap between teeth."""

# The shapes. Entries by kind are for flat, bell, onset, ending, cusp, step, kink and ramp.
BELL_KNEE = 1.5
"""A bell's tails bend beyond this many widths."""
CORNERS = (0.4, 1.5)
"""While they are fitted, a step and an onset are spread over this many cells."""
TAIL_SPREAD = 0.4
ONSET_SPREAD = (0.5, 0.35)
LEAN_SPREAD = 0.4
USUAL_WIDTH = 0.08
WIDTH_SPREAD = 1.2
WEIGHT_SPREAD = (0.7, 0.35, 0.35, 0.35, 0.35, 1.0, 10.0, 1.0)
KIND_ODDS = (0.0, 0.5, -1.0, -1.0, -1.5, -0.7, 0.8, 0.0)
"""The log prior odds of one more shape."""
VARIETY_COST = 2.0
"""Each further kind of shape in a sum lowers them by this much, since a law tends to repeat one."""
PATHS = (
    ((0, 1), 0.003),
    ((0, 1, 2, 3, 4), 0.003),
    ((5,), 0.003),
    ((0, 1, 5), 0.02),
    ((6,), 0.003),
    ((0, 1, 2, 3, 4, 5, 6, 7), 0.3),
)
"""For each search, the kinds that it may add, and the restraint on its field."""
EARLY_PATHS = (((0, 1), 0.003), ((0, 1, 2, 3, 4, 5, 6, 7), 0.1))
"""The same, for a fit that only serves to choose the next round's questions."""
PATIENCE = 2
PROGRESS = 1.0
BEHIND = 5.0
"""A search ends after that many shapes in a row that each add less than `PROGRESS` to its log
evidence, if it is this far behind the best search."""
MOST_STEPS = 20
"""The most Gauss-Newton steps for one sum."""
EFFORT = 130
"""About the most Gauss-Newton steps in one search."""
AROUND = 0.7
EARLY_AROUND = 0.2
"""The search around the likeliest sum has this share of that effort."""
NEIGHBOURS = 8
"""It stops at a sum that is likelier than this many of its most promising neighbours."""
NEIGHBOUR_RESTRAINT = 0.5
PARAMETER_COST = 1.5
DROP_BONUS = 3.0
"""A neighbour's promise is in log odds. Dropping a shape often costs less than it seems to."""
PLAIN_SUMS = 2
"""This many of the likeliest sums are also tried in plainer forms."""
SHARP_CELLS = 4
"""A ramp over fewer cells is tried as a step."""

# The field that is added to the shapes
FIELDS = ((3.2, 1e-4, 0.0), (1.1, 0.003, 2.5))
"""For the smooth field and the rough one: smoothness, share spread evenly, and wariness."""
FIELD_POWER = 0.6
"""A field's size grows as this power of the density."""
FIELD_BLUR = 0.03
FIELD_REACH = 4.0
"""That power, and blurring over that share of the cells, each raise it by at most this factor."""
USUAL_STRENGTH = 0.01
STRENGTH_DECAY = 0.3
ROUGH_SUMS = 2
"""This many of the likeliest sums are also tried with the rough field."""

# The fields that need no shapes
LOG_FIELDS = ((0.75, 4, 30), (2.0, 5, 30), (4.0, 7, 30), (6.0, 7, 1), (6.0, 2.5, 1))
"""Smoothness, the wave number at which the spectrum bends, and the power of the link. The
first is the roughest."""
LOG_FIELD_ODDS = 0.0
WARP_SCALE = 2.0

# Averaging
TEMPERATURE = 2.5
"""Log evidence is divided by this, times (degrees of freedom / 16) ** WARMING."""
WARMING = 1.6
COLDEST = 0.65
REPEAT_DISCOUNT = 0.5

# Intervals
DRAW_TEMPERATURE = 3.5
WARY_SLOPE = 0.3
"""For intervals, a field's prior is multiplied by this power of its strength."""
PDF_WIDENING = ((0, 0.5, 0.75, 1), (0.8, 1.02, 1.42, 2.1))
"""At these roughnesses the density's band is scaled by these: a rough law has unseen detail."""
FREEDOMS = (12, 26)
WIDENING = (1.0, 1.15)
"""Intervals are scaled by these at those degrees of freedom: draws are too calm for a rough law."""
DESIGNED_WIDENING = (0.95, 1.05)
"""The same after rounds aimed at the density, whose draws keep more doubt than there is error."""
FEWEST_PARTING = 3
"""Intervals take in all points that fewer answers than this would tell from their ends."""
UNSEEN_TAIL = 0.7
LIGHTEST_TAIL = (0.7, 6.0)
"""A tail is dropped below that share of its standard error, kept between these many players."""
RAREST = 2.0
"""The mean's interval allows for values that about so many players would hold."""
BEYOND = 3.0
"""It also allows for so many more players at the farthest of those values."""
STRAYS = (3.0, 0.05)
"""So many players' worth of the nearest such share of the law may lie further out, unseen."""
NARROW = (0.06, 0.002, 1.8)
"""Where under that share of the answers see such a move, and it spans under that share of the law,
the mass moved may be this much over the root of their number."""
NEARBY = 13
"""A hidden atom may hold the mass of this many cells around it."""
HIDDEN_REACH = (0.3, 0.8)
"""In these shares of its mass, an atom that is smoothed over adds deviations down and up. Up is
more, because the cdf is often asked for at the atom itself, which it includes."""
TOOTH_SLACK = 0.08
"""Intervals add this share of a step to a tooth, whose width follows the heaviest values alone."""

# Later rounds
BLIND_SHARE = 0.08
HARMFUL_ATOM = 1.2
"""The opening is repeated while a hidden atom may be this many times the cdf's mean error."""
PROBE_POWERS = (30, 4000)
"""A round looks for a comb if the ties give its answers more chi-square than the first number, and
gave the opening's less than the second."""
PROBE_ODDS = 2.0
"""It also needs these log odds that there are ties."""
PROBE_CELLS = 3
"""Its paintings have this many cells in each gap between values."""
EVEN_MASS = 0.003
DISTRUST = {"l2": 0.5, "wasserstein": 0.3, "quantiles": 1.5}
"""A rough field is added to the draws, with this many times the fit's degrees of freedom."""
SEED_SHRINKAGE = 0.3
USUAL_LEVELS = (0.01, 0.1, 0.25, 0.75, 0.95) + (0.5, 0.9, 0.99, 0.999) * 3
"""The quantiles that a run shows. The median and the upper tail count three times."""
