"""Turn each customer's purchases into a row of features for a model.

A file has a customer a row: the number `customer`, and the parallel lists `time` (timestamps, in
order), `item` (strings), `quantity` (negative for a return) and `price`.
"""

import argparse
from pathlib import Path

import numpy as np

import serrate as sr

COLUMNS = ["customer", "time", "item", "quantity", "price"]
PAUSE, DAY = np.timedelta64(30, "m"), np.timedelta64(1, "D")


# What NumPy can say goes in an array function. Times have NumPy's arithmetic.
@sr.jit
def spending(customers, today):
    paid = customers.quantity * customers.price
    days_ago = (today - customers.time) / DAY
    return {
        "spent": np.sum(paid, axis=1),
        "spent_lately": np.sum(paid * 0.5 ** (days_ago / 30), axis=1),
        "days_away": np.min(days_ago, axis=1),
    }


# What needs a loop goes in a row function. It gives a dict of columns, and `None` is a null.
@sr.rowwise
def habits(customer):
    visits, previous, bought = [], None, {}
    for time, item, quantity in zip(customer.time, customer["item"], customer.quantity):
        if previous is None or time - previous > PAUSE:
            visits.append(time)
        previous = time
        if quantity > 0:
            bought[item] = bought.get(item, 0) + int(quantity)
    return {
        "visits": len(visits),
        "days_between": np.median(np.diff(visits) / DAY) if len(visits) > 1 else None,
        "favourite": max(bought, key=bought.get) if bought else None,
    }


def seeded_customers(visits=5000):
    """A long table with a line for each purchase, as a shop keeps it, grouped by customer."""
    rng = np.random.default_rng(0)
    who = rng.geometric(1 / 300, visits).astype(np.int32)
    when = np.datetime64("2011-01-01", "ms") + rng.integers(0, 365 * 48, visits) * PAUSE
    visit = np.repeat(np.arange(visits), rng.geometric(1 / 8, visits))
    item = rng.zipf(1.3, len(visit)) % 200
    lines = {
        "customer": who[visit],
        "time": when[visit],
        "item": [f"A{number:03}" for number in item],
        "quantity": rng.choice(np.int32([-1, 1, 1, 2, 2, 3, 6, 12]), len(visit)),
        "price": rng.lognormal(1, 0.7, 200).round(2)[item],
    }
    return sr.group_by(lines, "customer", order_by="time")


def main(path, out):
    customers = sr.read_parquet(path, COLUMNS) if path else seeded_customers()
    totals = spending(customers, np.max(customers["time"]))
    features = sr.zip({"customer": customers["customer"], **totals, **habits(customers)})

    print(f"{len(features):,} customers made {np.sum(features['visits']):,} visits")
    print(f"{np.sum(sr.is_null(features['days_between'])):,} of them never came back")
    print("Those who spent most lately:")
    for row in features[np.argsort(-features["spent_lately"])[:5]].tolist():
        print(
            f"  {row['customer']}: {row['spent']:,.2f} in {row['visits']} visits, last seen"
            f" {row['days_away']:.0f} days ago, likes {row['favourite']}"
        )
    if out:
        sr.write_parquet(features, out)
        print(f"Wrote {out}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", nargs="?", type=Path, help="a Parquet file; default: seeded data")
    parser.add_argument("--out", type=Path, help="a Parquet file to write the features to")
    try:
        main(**vars(parser.parse_args()))
    except (OSError, KeyError, ValueError) as error:
        parser.error(str(error))
