/* The form of the generated plan. Operators and tensors go by their indices in the .tflite file. */

struct indices {
  size_t count;
  const int *of;
};

/* One that the parts lie in or call. frontend/partitioning/identity.py defines its checksum. */
struct subgraph {
  int index, operator_count, tensor_count;
  uint32_t checksum;
  struct indices claimed; /* The operators of all its parts. */
};

/* Operators that TFLite hands over as one node, and the signature that computes them. */
struct part {
  int subgraph;
  size_t signature;
  struct indices operators, inputs, outputs;
  struct indices unwritten; /* Constants that only other parts read, which have their own copies. */
  const int *output_types;
};

/* How many bytes at the start of a builtin's options count for the checksum. */
struct option_size {
  int code;
  size_t bytes;
};
