#!/usr/bin/env bash
# Trains on a CSV file with text columns, from the command line. It writes into the current folder.
set -euo pipefail

python "$(dirname "$0")/python/table_model.py"

# The model's inputs are named after columns, so one table serves them all.
tahr fit flats.keras --x flats.csv --y flats.csv:rent --epochs 10 --validation-split 0.2 --out trained.keras
tahr predict trained.keras --x flats.csv --out rents.csv
