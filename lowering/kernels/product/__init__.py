"""The one matrix product of GPUs: a main loop, into which rows, weights and an instruction plug."""
