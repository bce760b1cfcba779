"""The health of the data sources that agents depend on."""
