"""Running PTX on the CPU. `parse` to `program` make tables, and `machine/` runs them."""
