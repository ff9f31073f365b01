"""Networks whose derivatives follow the formula's."""
