/* TFLite's structs for delegates (tflite/core/c/common.h), so that no header has to be installed.
   A struct that only TFLite allocates ends at the last field that is used here. */

enum { TFLITE_OK, TFLITE_ERROR };

enum {
  TFLITE_CUSTOM_CODE = 32,
  TFLITE_DELEGATE_CODE = 51,
  TFLITE_ALLOW_DYNAMIC_TENSORS = 1,
  TFLITE_AFFINE_QUANTIZATION = 1,
  TFLITE_READ_ONLY_MEMORY = 1
};

struct tflite_ints {
  int size;
  int data[];
};

struct tflite_floats {
  int size;
  float data[];
};

struct tflite_affine_quantization {
  const struct tflite_floats *scales;
};

struct tflite_tensor {
  int type;
  void *data;
  struct tflite_ints *dims;
  struct {
    float scale;
    int32_t zero_point;
  } grid;
  int allocation_type;
  size_t bytes;
  const void *allocation;
  const char *name;
  struct tflite_delegate *delegate;
  int buffer_handle;
  bool data_is_stale, is_variable;
  struct {
    int type;
    const void *params;
  } quantization;
  void *sparsity;
  const struct tflite_ints *dims_signature;
};

struct tflite_node {
  const struct tflite_ints *inputs, *outputs, *intermediates, *temporaries;
  void *user_data;
  const void *builtin_data, *custom_initial_data;
  int custom_initial_data_size;
};

struct tflite_delegate_params {
  struct tflite_delegate *delegate;
  const struct tflite_ints *nodes_to_replace, *input_tensors, *output_tensors;
};

struct tflite_context;

struct tflite_registration {
  void *(*init)(struct tflite_context *, const char *buffer, size_t length);
  void (*free)(struct tflite_context *, void *user_data);
  int (*prepare)(struct tflite_context *, struct tflite_node *);
  int (*invoke)(struct tflite_context *, struct tflite_node *);
  void *profiling_string;
  int32_t builtin_code;
  const char *custom_name;
  int version;
  void *registration_external, *async_kernel;
  uint64_t inplace_operator;
};

struct tflite_delegate {
  void *data;
  int (*prepare)(struct tflite_context *, struct tflite_delegate *);
  void *buffer_handle_functions[3];
  int64_t flags;
  void *opaque_delegate_builder;
};

/* Each subgraph has its own. */
struct tflite_context {
  size_t tensors_size;
  int (*GetExecutionPlan)(struct tflite_context *, struct tflite_ints **);
  struct tflite_tensor *tensors;
  void *impl;
  int (*ResizeTensor)(struct tflite_context *, struct tflite_tensor *, struct tflite_ints *);
  void (*ReportError)(struct tflite_context *, const char *format, ...);
  void *AddTensors;
  int (*GetNodeAndRegistration)(struct tflite_context *, int, struct tflite_node **,
                                struct tflite_registration **);
  int (*ReplaceNodeSubsetsWithDelegateKernels)(struct tflite_context *, struct tflite_registration,
                                               const struct tflite_ints *,
                                               struct tflite_delegate *);
  int recommended_num_threads;
  void *external_context_functions[2];
  bool allow_fp32_relax_to_fp16;
  void *profiler;
  void *microcontroller_functions[5];
  int (*PreviewDelegatePartitioning)(struct tflite_context *, const struct tflite_ints *,
                                     struct tflite_delegate_params **, int *);
  void *tensor_getters[2];
  void *GetModelMetadata;
  int (*AcquireSubgraphContext)(struct tflite_context *, int, struct tflite_context **);
  int (*ReleaseSubgraphContext)(struct tflite_context *, int);
};
