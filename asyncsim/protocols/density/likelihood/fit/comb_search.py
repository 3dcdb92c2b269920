"""The search for a comb of any step and origin.

Rounding adds a sawtooth to the distribution function, and a question reads that function at each
mark where its colour changes. So the residuals, carried back to the marks, have a periodogram in
which a comb shows as a row of peaks. The best peaks and the round steps are then fitted properly.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from asyncsim._base.arrays import Floats, Ints
from asyncsim.protocols.density.likelihood import tuning
from asyncsim.protocols.density.likelihood.fit.atoms import Fingerprints
from asyncsim.protocols.density.likelihood.fit.comb import Comb
from asyncsim.protocols.density.likelihood.fit.evidence import LUMPINESS, Answers, Rows
from asyncsim.protocols.density.likelihood.fit.grid import NARROWEST, Grid
from asyncsim.protocols.density.likelihood.questions import Paintings, Questions, Stripes

_FEWEST_TEETH, _MOST_TEETH = 3, 400
"""In the window that holds the bulk of the data."""
_MOST_MARKS = 20_000
_KNOTS = 24
_BINS, _PADDING, _HARMONICS, _PHASES, _PROBES = 4096, 8, 8, 32, 6
_PEAKS = 6
_ROUND = (1, 1.5, 2, 2.5, 3, 5, 6)
_ROUND_ODDS = (-1.5, -5.0, -4.0, -4.5, -5.0, -2.5, -5.0)
_FREE_ODDS = -3.0
"""The log prior odds of any other step, per unit of its logarithm and of the origin in steps."""
_LONE_ATOMS, _PLACE_COST = 4, 3.0
"""Some comb may fit so many atoms by chance. It costs those log odds to say where one is."""
_DECISIVE = 100.0
"""A comb with these log odds over the rough fit ends the search."""
_FEWER_TEETH = 5.0
_USUAL = np.array([0, 0, np.log(0.1), 1])
_SPREADS = np.array([0.5, 0.1, 1.2, 0.25])
"""The prior of changes in the origin and the step, of the log blur, and of the share."""


def window_of(grid: Grid, masses: Floats) -> Floats:
    """The ends of the law's bulk, in the data's units."""
    below = np.append(0, masses[: len(grid)].clip(0).cumsum())
    ranks = np.interp(np.array([0.002, 0.1, 0.9, 0.998]) * below[-1], below, grid.edges)
    first, low, high, last = grid.domain.from_unit(ranks)
    return np.array([max(first, 1.5 * low - high / 2), min(last, 1.5 * high - low / 2)])


def find_comb(
    waves: Sequence[Answers], rows: Rows, grid: Grid, masses: Floats, prints: Fingerprints
) -> Comb | None:
    """The likeliest comb, if it is likelier than the rough fit `masses`, which has none."""
    window = window_of(grid, masses)
    narrow = np.ptp(grid.domain.to_unit(window)) < _MOST_TEETH * NARROWEST
    if rows.merged or narrow or not 1e-290 < np.ptp(window) < 1e290:
        return None
    marks = _Marks(waves, rows, grid, masses, window)
    if len(marks.values) < 4 * _KNOTS:
        return None
    peaks, rough = list(marks.peaks()), marks.fit(None)
    promises = {comb: marks.fit(comb) + comb.odds for comb in (*peaks, *marks.round_combs())}
    ranked = sorted(promises, key=lambda comb: -promises[comb])
    fit, best = -np.inf, peaks[0]
    rounded = next(comb for comb in ranked if comb not in peaks)
    for comb in dict.fromkeys([peaks[0], rounded, *ranked[:3]]):
        if fit < rough + _DECISIVE or (comb is rounded and abs(comb.step / best.step - 1) < 0.02):
            found = marks.adjusted(comb, free=comb in peaks)
            fit, best = found if found[0] > fit else (fit, best)
    # The rough fit may have peaks at the teeth already, and then a comb of half the step fits too.
    for comb in marks.coarser(best):
        if (other := marks.adjusted(comb, free=best.errors[0] > 0))[0] > fit - _FEWER_TEETH:
            fit, best = other
    # A coarse comb shares some peaks with the true one, and may have been taken for them.
    finer = max((replace(best, step=best.step / k, share=1.0) for k in range(2, 6)), key=marks.fit)
    if (gain := marks.fit(finer) - marks.fit(best)) > 0 and not any(marks.coarser(finer)):
        fit, best = fit + gain, marks.adjusted(finer, free=best.errors[0] > 0)[1]
    # A few heavy values could be there by themselves, and the rough fit has followed the noise.
    rival = max(
        marks.fit(replace(best, share=0)),
        marks.fit(best, _LONE_ATOMS) - _LONE_ATOMS * _PLACE_COST,
        rough - tuning.ROUGH_HANDICAP,
    )
    best = replace(best, odds=fit - rival)
    return best if marks.holds(best, prints) else None


class _Marks:
    """The answers' view of the distribution function within a window, less its smooth part."""

    def __init__(
        self, waves: Sequence[Answers], rows: Rows, grid: Grid, masses: Floats, window: Floats
    ) -> None:
        from scipy import sparse

        self._grid, self._window = grid, window
        self._below = np.append(0, masses[: len(grid)].cumsum())
        found = zip(*_marks(waves, *grid.domain.to_unit(window)), strict=True)
        places, under, over = map(np.concatenate, found)
        self.values = grid.domain.from_unit(places)
        used, slots = np.unique(np.column_stack((under, over)), return_inverse=True)
        residuals, chances, slopes, variances, lumps = (each[used] for each in rows.misfits(masses))
        options = variances + LUMPINESS[:, None] * lumps
        level = (np.log(options) + residuals**2 / options).sum(axis=1).argmin()
        root = (0.7 * variances + 0.3 * options[level]) ** -0.5
        self._noise = (1 - chances) * variances * root**2
        self._precisions, self._logs = 1 / (options * root**2), np.log(options).sum(axis=1)
        entries = ((root * slopes)[slots.reshape(-1, 2)] * [1, -1]).ravel()
        self._read = sparse.csc_array(
            (entries, slots.ravel(), 2 * np.arange(len(places) + 1)), (len(used), len(places))
        )
        self._rough = self._cdf(self.values)
        self._data = root * residuals + self._read @ self._rough
        # Half of the knots follow the mass, so that they suit a narrow peak too.
        even = np.linspace(window[0], window[1], 513)
        mixed = np.linspace(0, self._below[-1], 513) + self._cdf(even)
        self._knots = np.interp(np.linspace(mixed[0], mixed[-1], _KNOTS), mixed, even)
        within = np.interp(self.values, self._knots, np.arange(_KNOTS))
        hats = (1 - np.abs(within[:, None] - np.arange(_KNOTS))).clip(0)
        bases, sizes, _ = np.linalg.svd(self._read @ hats, full_matrices=False)
        self._smooth = bases[:, sizes > 1e-9 * sizes.max(initial=0)]

    def _cdf(self, values: Floats) -> Floats:
        points = self._grid.domain.to_unit(values)
        return np.asarray(np.interp(points, self._grid.edges, self._below))

    def _unsmooth(self, rows: Floats) -> Floats:
        return np.asarray(rows - self._smooth @ (self._smooth.T @ rows))

    def _below_teeth(self, comb: Comb) -> tuple[int, Floats]:
        """The number of a tooth before the window, and the mass below each tooth from there on."""
        first, last = np.floor((self._window - comb.origin) / comb.step)
        cuts = comb.origin + np.arange(first - 1.5, last + 3) * comb.step
        return int(first) - 1, self._cdf(cuts)

    def _combed(self, comb: Comb, sharp: int | None = None) -> Iterator[Floats]:
        """The rough law's distribution function after combing, then its slopes in the comb.

        Only the `sharp` heaviest teeth gather their values, if that is given.
        """
        first, below = self._below_teeth(comb)
        counts = (self.values - comb.origin) / comb.step
        nearest, masses = np.rint(counts), np.diff(below)
        away, at = counts - nearest, nearest.astype(np.int64) - first
        held = masses.take(at)
        saw = held * ((away / comb.blur).clip(-0.5, 0.5) - away)
        if sharp:
            saw *= held >= np.sort(masses)[-sharp]
        yield below.take(at) + held * (away + 0.5) + comb.share * saw
        slope = held * (np.abs(away) < comb.blur / 2) * (-comb.share / comb.blur)
        yield from (slope, slope * counts, slope * away, saw)

    def _squares(self, comb: Comb | None, sharp: int | None = None) -> Floats:
        below = self._rough if comb is None else next(self._combed(comb, sharp))
        return self._unsmooth(self._data - self._read @ below) ** 2

    def fit(self, comb: Comb | None, sharp: int | None = None) -> float:
        """The log-likelihood with this comb, allowing for atoms that it does not explain."""
        return -float((self._logs + self._precisions @ self._squares(comb, sharp)).min()) / 2

    def holds(self, comb: Comb, prints: Fingerprints) -> bool:
        """Whether the comb is likely, and explains enough of the misfit and of the ties."""
        before, after = (float((self._squares(one) - self._noise).sum()) for one in (None, comb))
        teeth = np.diff(self._below_teeth(comb)[1])
        left, odds, share = (np.interp(teeth.max(), *limit) for limit in tuning.COMB_LIMITS)
        ties, slack = teeth @ teeth, tuning.TIES_SLACK
        return bool(
            comb.odds > odds
            and comb.share >= share
            and after < left * before + np.sqrt(2 * self._noise @ self._noise)
            # Narrow clusters fit a comb too, but have no ties.
            and prints.ties() / slack < ties < prints.most_ties() * slack / comb.share**2
        )

    def round_combs(self) -> Iterator[Comb]:
        """Combs on the multiples of round steps."""
        length, middle = np.ptp(self._window), self._knots[_KNOTS // 2]
        for power in range(-3, 1):
            for lead, odds in zip(_ROUND, _ROUND_ODDS, strict=True):
                step = float(f"{lead}e{int(np.floor(np.log10(length))) + power}")
                if _FEWEST_TEETH / 2 < length / step < _MOST_TEETH:
                    yield Comb(step, float(np.rint(middle / step) * step), odds=odds)

    def coarser(self, comb: Comb) -> Iterator[Comb]:
        """Every second or third tooth, if those hold most of the mass."""
        first, below = self._below_teeth(comb)
        for times in (2, 3):
            masses = np.bincount((first + np.arange(len(below) - 1)) % times, np.diff(below))
            if masses.max() > 1.2 * masses.mean() and len(below) > times * _FEWEST_TEETH + 3:
                origin = comb.origin + int(masses.argmax()) * comb.step
                yield replace(comb, step=times * comb.step, origin=origin, blur=0.05, share=0.9)

    def peaks(self) -> Iterator[Comb]:
        """The combs whose first few harmonics stand out most from noise."""
        from scipy.fft import rfft
        from scipy.ndimage import maximum_filter1d, uniform_filter1d

        knots, (low, high) = self._knots, self._window
        below = self._cdf(knots)
        plain = self._data - self._read @ np.interp(self.values, knots, below)
        noise = np.random.Generator(np.random.PCG64DXSM(0)).standard_normal((len(plain), _PROBES))
        back = self._read.T @ self._unsmooth(np.column_stack((plain, noise)))
        heights = np.interp(self.values, knots, np.gradient(below, knots / (high - low)))
        bins = np.rint((self.values - low) / (high - low) * _BINS).astype(np.int64)
        binned = [np.bincount(bins, each * heights, _BINS + 1) for each in back.T]
        spectra = rfft(np.array(binned, np.float32), _BINS * _PADDING)
        power = uniform_filter1d((np.abs(spectra[1:]) ** 2).mean(axis=0), _PADDING // 2)
        teeth = np.arange(_FEWEST_TEETH, _MOST_TEETH, 1 / (3 * _HARMONICS))
        harmonics = np.arange(1, _HARMONICS + 1)
        at = np.rint(np.outer(teeth, harmonics) * _PADDING).astype(np.int64)
        sizes, at = (at < len(power)) * harmonics**-1.1, np.minimum(at, len(power) - 1)
        turns = np.exp(2j * np.pi * np.outer(harmonics, np.arange(_PHASES)) / _PHASES)
        terms = spectra[0, at] * sizes
        scores = np.hstack((terms.real, terms.imag)) @ -np.vstack((turns.imag, turns.real))
        best = scores.max(axis=1) / np.sqrt((power[at] * sizes**2).sum(axis=1) + 1e-300)
        (tops,) = (best == maximum_filter1d(best, 4 * _HARMONICS)).nonzero()
        for top in tops[np.argsort(-best[tops])[:_PEAKS]]:
            step, phase = (high - low) / teeth[top], scores[top].argmax() / _PHASES
            count = np.rint((knots[_KNOTS // 2] - low) / step - phase) + phase
            yield Comb(float(step), float(low + count * step), odds=_FREE_ODDS)

    def adjusted(self, comb: Comb, free: bool) -> tuple[float, Comb]:
        """The log posterior and the best comb near this one, by Gauss-Newton steps.

        Its teeth move only if they are `free`.
        """
        spreads = _SPREADS * [free, free, 1, 1]

        def away(comb: Comb) -> Floats:
            return np.asarray(([0, 0, np.log(comb.blur), comb.share] - _USUAL) / _SPREADS)

        def worth(comb: Comb) -> float:
            return self.fit(comb) - float(away(comb) @ away(comb)) / 2

        best = worth(comb)
        for _ in range(tuning.COMB_STEPS):
            seen = self._read @ np.array(list(self._combed(comb))).T
            seen[:, 0] = self._data - seen[:, 0]
            seen = self._unsmooth(seen) * np.append(1, spreads)
            weights = self._precisions[(self._logs + self._precisions @ seen[:, 0] ** 2).argmin()]
            gram = seen.T @ (seen * weights[:, None])
            covariance = np.linalg.inv(gram[1:, 1:] + np.eye(4))
            move = spreads * (covariance @ (gram[1:, 0] - away(comb)))
            move[2] = np.clip(move[2], -0.7, 0.7)
            tried = [_moved(comb, move)]
            worths = [worth(tried[0])]
            tried.append(_moved(comb, move * (2 if worths[0] > best else 0.4)))
            worths.append(worth(tried[1]))
            if max(worths) < best + 0.1:
                break
            best, comb = max(worths), tried[int(np.argmax(worths))]
        origin, step, _, share = spreads * np.sqrt(covariance.diagonal())
        # Errors in the rough masses make a whole share seem a little less.
        comb = replace(comb, share=1.0) if comb.share + 1.5 * share > 0.97 else comb
        volume = np.linalg.slogdet(covariance)[1] / 2 + free * np.log(
            2 * np.pi * _SPREADS[:2].prod()
        )
        return best + comb.odds + volume, replace(comb, errors=(origin, step, share))


def _moved(comb: Comb, move: Floats) -> Comb:
    return replace(
        comb,
        origin=comb.origin + float(np.clip(move[0], -0.5, 0.5)) * comb.step,
        step=comb.step * (1 + float(np.clip(move[1], -0.03, 0.03))),
        blur=float(np.clip(comb.blur * np.exp(move[2]), *tuning.BLURS)),
        share=float(np.clip(comb.share + move[3], tuning.LEAST_SHARE, 1)),
    )


def _marks(
    waves: Sequence[Answers], low: float, high: float
) -> Iterator[tuple[Floats, Ints, Ints]]:
    """Each place in the window where a question's colour changes, and the rows on its two sides."""
    start = 0
    for wave in waves:
        questions = wave.questions
        chosen = np.concatenate([np.zeros(0, np.int64), *(each for each, _ in wave.groups())])
        sizes, placed = questions.colours[chosen], chosen < questions.placed
        starts, chosen = (start + sizes.cumsum() - sizes)[placed], chosen[placed]
        start += int(sizes.sum())
        if isinstance(questions, Stripes):
            places, row, under, over = _stripes_marks(questions, chosen, low, high)
        else:
            assert isinstance(questions, Paintings)
            paint, inner = questions.paint[chosen].astype(np.int64), questions.edges[1:-1]
            # The rough fit explains any answers to a painting that is no finer than its cells.
            useful = (inner > low) & (inner < high) & is_probe(questions)
            row, cell = (np.diff(paint) * useful).nonzero()
            places, under, over = inner[cell], paint[row, cell], paint[row, cell + 1]
        changes = under != over
        yield places[changes], (starts[row] + under)[changes], (starts[row] + over)[changes]


def is_probe(questions: Questions) -> bool:
    """Whether these are paintings as restless as those that look for a comb."""
    if not isinstance(questions, Paintings):
        return False
    return bool(np.mean(np.diff(questions.paint) != 0, axis=1).min() > 0.3)


def _stripes_marks(
    questions: Stripes, chosen: Ints, low: float, high: float
) -> tuple[Floats, Ints, Ints, Ints]:
    """Stripes' edges, their questions' places in `chosen`, and the colours on their two sides."""
    stripes, shift = questions.stripes[chosen], questions.shift[chosen]
    firsts = np.floor(low * stripes + shift).astype(np.int64) + 1
    sizes = np.ceil(high * stripes + shift).astype(np.int64) - firsts
    order = sizes.argsort(kind="stable")
    sizes[order] *= sizes[order].cumsum() <= _MOST_MARKS
    sizes *= sizes < _BINS // 2 * questions.colours[chosen]
    row = np.arange(len(chosen)).repeat(sizes)
    stripe = np.arange(len(row)) + (firsts + sizes - sizes.cumsum())[row]
    under, over = (questions.colours_at_stripes(chosen[row], each) for each in (stripe - 1, stripe))
    return (stripe - shift[row]) / stripes[row], row, under, over
