"""Times the loading of a million cells, as a ratio to `np.loadtxt` on the plain file."""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from gradcli.core.data.sources import read_data
from gradcli.core.data.tables import read_columns


def seconds(job):
    times = []
    for _ in range(3):
        read_columns.cache_clear()
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def main():
    numbers = np.random.default_rng(0).normal(size=(50_000, 20)).round(5)
    lines = [",".join(map(str, row)) for row in numbers.tolist()]
    plain = "\n".join(lines)
    texts = {
        "plain": plain,
        "text labels": "\n".join(f"{line},{'ab'[at % 2]}" for at, line in enumerate(lines)),
        "decimal commas": plain.replace(",", ";").replace(".", ","),
        "decimal commas and labels": plain.replace(",", ";").replace(".", ",").replace("\n", ";a\n")
        + ";b",
        "empty rows": plain + "\n" + "," * 19,
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        path.write_text(plain)
        usual = seconds(partial(np.loadtxt, path, delimiter=","))
        print(f"np.loadtxt: {usual:.3f} s")
        for name, text in texts.items():
            path.write_text(text)
            print(f"{name}: {seconds(partial(read_data, [f'X,y={path}'])) / usual:.1f} times")


if __name__ == "__main__":
    main()
