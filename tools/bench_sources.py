"""Time sampling, losses and the reading of tables: `python tools/bench_sources.py [ROWS]`."""

import gzip
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats

from asyncsim import losses, sources
from asyncsim.estimates import Estimate

CHUNK = 2**16
DATA = Path(__file__).parents[1] / "scenarios" / "data" / "flight_air_time.csv.gz"


def cpu_seconds(job: Callable[[], object]) -> float:
    start = time.process_time()
    job()
    return time.process_time() - start


def time_sources(rng: np.random.Generator) -> None:
    print(f"{'source':24}{'ns a sample':>12}{'ms for all losses':>20}")
    for source in [
        sources.density("claw"),
        sources.density("bumps"),
        sources.Tabulated(rng.random(4096)),
        sources.Empirical.from_file(DATA, range=(0, 720)),
        sources.Law(stats.gamma(2)),
        sources.zipf(1000, 2),
        sources.Gaussian(0),
    ]:
        chunks = (rng.integers(0, 2**64, CHUNK, dtype=np.uint64) for _ in range(101))
        draw = np.median([cpu_seconds(partial(source.draw, words)) for words in chunks])
        line = f"{source.name:24}{draw / CHUNK * 1e9:12.1f}"
        if isinstance(source, sources.BoundedSource):
            score = partial(losses.summary, Estimate(rng.random(512), source.domain), source)
            line += f"{np.median([cpu_seconds(score) for _ in range(11)]) * 1e3:20.1f}"
        print(line)


def time_files(rng: np.random.Generator, rows: int, folder: Path) -> None:
    one = pl.DataFrame({"x": rng.lognormal(5, 1, rows).round(2)})
    three = one.with_row_index("id").with_columns(city=pl.lit("New York"))
    one.write_csv(folder / "one-column.csv")
    packed = gzip.compress((folder / "one-column.csv").read_bytes(), compresslevel=1)
    (folder / "one-column.csv.gz").write_bytes(packed)
    three.write_csv(folder / "three-columns.csv")
    three.write_csv(folder / "quoted.csv", quote_style="always")
    commas = pl.col("x").cast(pl.String).str.replace(".", ",", literal=True)
    three.with_columns(commas).write_csv(folder / "decimal-commas.csv", separator=";")
    three.write_parquet(folder / "table.parquet")
    np.save(folder / "array.npy", one["x"].to_numpy())
    print(f"\n{f'{rows:,} rows':24}{'CPU seconds':>12}")
    for path in sorted(folder.iterdir()):
        column = None if path.suffix == ".npy" else "x"
        seconds = cpu_seconds(partial(sources.Empirical.from_file, path, column))
        print(f"{path.name:24}{seconds:12.2f}")


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    time_sources(generator)
    with tempfile.TemporaryDirectory() as scratch:
        time_files(generator, int(float(sys.argv[1])) if sys.argv[1:] else 10**7, Path(scratch))
