"""A second runtime, in C, which follows the tables that `runtime/c_export/` writes."""
