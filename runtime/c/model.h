/* A model that runs on an OpenCL device. It needs model.c at build time and model.bin at run time.

   An instance is for one thread at a time. Instances share nothing. */
#ifndef model_h_included
#define model_h_included

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
  MODEL_OK,
  MODEL_ERROR_ARGUMENT,
  MODEL_ERROR_WEIGHTS,   /* model.bin is missing, short, damaged or another model's. */
  MODEL_ERROR_NO_DEVICE, /* There is no OpenCL library, or no such device. */
  MODEL_ERROR_NEEDS,     /* The device lacks what the model was compiled for. */
  MODEL_ERROR_BUILD,     /* The driver could not build a kernel. */
  MODEL_ERROR_MEMORY,
  MODEL_ERROR_DEVICE,
  MODEL_ERROR_PRECISION, /* A tensor outgrew halves or Winograd's form: the outputs are wrong. */
  MODEL_ERROR_STATE      /* An earlier run failed, and left the state half changed. Reset it. */
} model_status;

/* Its elements are dense, and the last axis varies fastest. */
typedef struct {
  const char *name;
  const char *signature_name; /* What the signature calls it, or "". */
  const char *type;           /* As in NumPy: "float32", "uint8", "bool" and so on. */
  size_t rank;
  const size_t *shape;
  size_t bytes;
  float scale; /* 0 unless it is quantised. Then q stands for scale * (q - zero_point). */
  long long zero_point;
} model_tensor;

typedef struct {
  const char *name;
  size_t input_count;
  const model_tensor *inputs;
  size_t output_count;
  const model_tensor *outputs;
  size_t kernel_count;
  const char *const *kernels; /* A label for each time that model_time_kernels gives. */
} model_signature;

/* Any of these may be NULL. */
typedef struct {
  const char *cache_folder; /* For kernel binaries. Without one, each start builds them again. */
  const char *device;       /* An index or a part of its name. By default, the best GPU. */
  const char *library;      /* By default $TFLGPU_OPENCL_LIBRARY, or else the system's OpenCL. */
  const char *target;       /* Whose kernels, of those exported. By default, the device's own. */
} model_options;

typedef struct model_instance model_instance;

/* The signatures are numbered from 0. Gives NULL after the last. */
const model_signature *model_describe(size_t signature);

/* Loads the weights and builds the kernels. `options` may be NULL. Even after a failure, pass
   `*instance` to model_last_error and then to model_destroy. */
model_status model_create(const char *weights_path, const model_options *options,
                          model_instance **instance);

/* The same from the bytes of model.bin, which are not needed once it returns. */
model_status model_create_from_memory(const void *weights, size_t size,
                                      const model_options *options, model_instance **instance);

/* Measures the device, in about a second, and describes it in a new tuning file for gpu-opt.
   `*instance` then serves only model_last_error, model_device_name and model_destroy. */
model_status model_probe(const model_options *options, const char *tuning_path,
                         model_instance **instance);

/* The same with the quickest of this export's candidates, which may take minutes to time. */
model_status model_tune(const char *weights_path, const model_options *options,
                        const char *tuning_path, model_instance **instance);

/* As model_describe, with the kernels of the target that this instance runs. */
const model_signature *model_describe_loaded(const model_instance *instance, size_t signature);

/* Where to put an input, and where a run leaves an output; NULL if there is no such tensor.
   The addresses hold until model_destroy, and inputs start as zeros. */
void *model_input(model_instance *instance, size_t signature, size_t index);
const void *model_output(const model_instance *instance, size_t signature, size_t index);

/* Returns once the outputs are ready. All signatures share the model's state. */
model_status model_run(model_instance *instance, size_t signature);

/* Sends an input to the device now. Runs then no longer send it; call this again to change it. */
model_status model_keep_input(model_instance *instance, size_t signature, size_t index);

/* After each run of `signature`, that output becomes an input of `reader`, on the device. The
   input starts as model_input holds it. The output is no longer brought to the host. */
model_status model_bind(model_instance *instance, size_t signature, size_t output, size_t reader,
                        size_t input);

/* Brings a bound output of the last run to where model_output points. */
model_status model_fetch_output(model_instance *instance, size_t signature, size_t index);

/* A slower model_run, which also writes the device's time for each of `kernel_count` kernels. */
model_status model_time_kernels(model_instance *instance, size_t signature, double *microseconds);

/* Puts the model's state back to its start, and bound inputs to what model_input holds. */
model_status model_reset(model_instance *instance);

const char *model_device_name(const model_instance *instance);
const char *model_target_name(const model_instance *instance);

/* Why the last call failed. After one that succeeded it is "", or else a warning. */
const char *model_last_error(const model_instance *instance);

void model_destroy(model_instance *instance);

#ifdef __cplusplus
}
#endif

#endif
