"""Makes a model whose inputs are a table's raw columns, text included. ../train_on_table.sh trains it.

It writes flats.keras, and flats.csv with made-up rents.
"""

import argparse
import csv

import numpy as np

import tahr
from tahr import layers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only a few rows")
    rows = 64 if parser.parse_args().quick else 2000
    tahr.set_random_seed(0)

    rates = {"old town": 2.0, "harbour": 1.5, "suburbs": 1.0}
    table = {
        "district": np.random.choice(list(rates), rows),
        "heating": np.random.choice(["gas", "wood", "heat pump"], rows),
        "area": np.random.uniform(20, 120, rows).round(),
    }
    rent = [rates[name] for name in table["district"]] * table["area"] / 100 + 0.2 * (table["heating"] == "heat pump")
    with open("flats.csv", "w", newline="") as file:
        csv.writer(file).writerows([[*table, "rent"], *zip(*table.values(), rent.round(3), strict=True)])

    # Each input is named after its column.
    inputs, features = [], []
    for name, column in table.items():
        is_text = column.dtype.kind == "U"
        encoder = layers.StringLookup(output_mode="one_hot") if is_text else layers.Normalization()
        encoder.adapt(column[:, None])
        inputs.append(tahr.Input((1,), name=name, dtype="string" if is_text else "float32"))
        features.append(encoder(inputs[-1]))
    hidden = layers.Dense(32, activation="relu")(layers.concatenate(features))
    model = tahr.Model(inputs, layers.Dense(1)(hidden))
    model.compile(tahr.optimizers.Adam(0.01), "mse", metrics=["mae"])
    model.save("flats.keras")


if __name__ == "__main__":
    main()
