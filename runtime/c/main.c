/* Runs the model on raw files, and times it. */
#ifndef _POSIX_C_SOURCE
#define _POSIX_C_SOURCE 200809L
#endif

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "model.h"

static const char USAGE[] =
    "usage: run [options] model.bin IN... OUT...\n"
    "Takes a raw file for each input, and then one for each output.\n"
    "  --signature NAME  the signature to run; by default the first\n"
    "  --runs N          also time N calls, and each kernel; with no files, on zeros\n"
    "  --cache FOLDER    keep kernel binaries here\n"
    "  --device NAME     an index, or a part of its name\n"
    "  --library FILE    the OpenCL library\n"
    "  --target NAME     whose kernels, of those exported; by default the device's own\n"
    "  --probe FILE      only measure the device, and describe it in a new tuning file\n"
    "  --tune FILE       only time the exported candidates, and write this tuning file\n";

enum { MOST_RUNS = 1000000, MOST_KERNEL_RUNS = 100 };

static model_instance *instance;

static void stop(const char *format, ...) {
  va_list values;
  va_start(values, format);
  fputs("run: error: ", stderr);
  vfprintf(stderr, format, values);
  fputc('\n', stderr);
  va_end(values);
  model_destroy(instance);
  exit(1);
}

static void require(model_status status) {
  if (status != MODEL_OK) stop("%s", model_last_error(instance));
}

static void print_warning(void) {
  if (*model_last_error(instance)) fprintf(stderr, "run: note: %s\n", model_last_error(instance));
}

static void print_tensors(FILE *to, const char *role, const model_tensor *tensors, size_t count) {
  for (size_t t = 0; t < count; t++) {
    const model_tensor *tensor = &tensors[t];
    const char *name = *tensor->signature_name ? tensor->signature_name : tensor->name;
    fprintf(to, "  %s '%s': %s [", role, name, tensor->type);
    for (size_t i = 0; i < tensor->rank; i++) fprintf(to, "%s%zu", i ? ", " : "", tensor->shape[i]);
    fprintf(to, "], %zu bytes\n", tensor->bytes);
  }
}

static void print_usage(FILE *to) {
  const model_signature *signature;
  fputs(USAGE, to);
  for (size_t s = 0; (signature = model_describe(s)); s++) {
    fprintf(to, "signature '%s'\n", signature->name);
    print_tensors(to, "input", signature->inputs, signature->input_count);
    print_tensors(to, "output", signature->outputs, signature->output_count);
  }
}

struct request {
  model_options options;
  const char *signature, *runs, *probe, *tune;
  char **files; /* The weights, the inputs and the outputs. */
  size_t file_count;
};

/* Takes `--name value` and `--name=value` anywhere, and moves the other words to the front. */
static struct request parse_request(char **words) {
  struct request request = {.files = words};
  const char *const names[] = {"--signature", "--runs",  "--cache", "--device", "--library",
                               "--target",    "--probe", "--tune",  NULL};
  const char **values[] = {&request.signature, &request.runs, &request.options.cache_folder,
                           &request.options.device, &request.options.library,
                           &request.options.target, &request.probe, &request.tune};
  for (char *word; (word = *words++);) {
    size_t length = strcspn(word, "="), i = 0;
    while (names[i] && (strlen(names[i]) != length || strncmp(word, names[i], length) != 0)) i++;
    if (names[i]) {
      *values[i] = word[length] ? word + length + 1 : *words++;
      if (!*values[i]) stop("%s needs a value", word);
    } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
      print_usage(stdout);
      exit(0);
    } else if (strncmp(word, "--", 2) == 0) {
      stop("unknown option %s (see --help)", word);
    } else {
      request.files[request.file_count++] = word;
    }
  }
  return request;
}

static size_t find_signature(const char *name) {
  size_t index = 0;
  while (name && model_describe(index) && strcmp(model_describe(index)->name, name) != 0) index++;
  if (!model_describe(index)) stop("there is no signature '%s' (see --help)", name);
  return index;
}

static size_t parse_runs(const char *text) {
  char *end;
  long runs = strtol(text, &end, 10);
  if (*end || runs < 1 || runs > MOST_RUNS)
    stop("--runs takes a number from 1 to %d, not '%s'", MOST_RUNS, text);
  return (size_t)runs;
}

static void check_outputs(const struct request *request, size_t first_output) {
  for (size_t i = first_output; i < request->file_count; i++) {
    const char *path = request->files[i];
    struct stat output, other;
    bool exists = stat(path, &output) == 0;
    if (exists && !S_ISREG(output.st_mode)) continue;
    for (size_t j = 0; j < i; j++)
      if (strcmp(path, request->files[j]) == 0 ||
          (exists && stat(request->files[j], &other) == 0 && other.st_dev == output.st_dev &&
           other.st_ino == output.st_ino))
        stop("writing %s would replace %s; choose another name", path, request->files[j]);
  }
}

static void read_tensor(const char *path, const model_tensor *tensor, void *bytes) {
  FILE *file = fopen(path, "rb");
  if (!file) stop("can't read %s: %s", path, strerror(errno));
  size_t size = fread(bytes, 1, tensor->bytes, file);
  while (size <= tensor->bytes && getc(file) != EOF) size++;
  if (ferror(file)) stop("can't read %s: %s", path, strerror(errno));
  fclose(file);
  if (size != tensor->bytes)
    stop("%s is too %s: input '%s' takes %zu bytes of %s", path,
         size < tensor->bytes ? "short" : "long", tensor->name, tensor->bytes, tensor->type);
}

static void write_tensor(const char *path, const model_tensor *tensor, const void *bytes) {
  FILE *file = fopen(path, "wb");
  if (!file || fwrite(bytes, 1, tensor->bytes, file) != tensor->bytes || fclose(file) != 0)
    stop("can't write %s: %s", path, strerror(errno));
}

static double milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static double *new_times(size_t count) {
  double *times = calloc(count + 1, sizeof *times);
  if (!times) stop("out of memory");
  return times;
}

static int compare_times(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* It sorts them. */
static double median_of(double *times, size_t count) {
  qsort(times, count, sizeof *times, compare_times);
  return (times[(count - 1) / 2] + times[count / 2]) / 2;
}

static void time_calls(size_t signature, size_t runs) {
  double *times = new_times(runs);
  for (size_t run = 0; run < runs; run++) {
    double start = milliseconds();
    require(model_run(instance, signature));
    times[run] = milliseconds() - start;
  }
  double median = median_of(times, runs);
  printf("call: median %.4f ms, min %.4f ms, max %.4f ms, of %zu runs\n", median, times[0],
         times[runs - 1], runs);
  free(times);
}

static void time_kernels(size_t signature, size_t runs) {
  const model_signature *loaded = model_describe_loaded(instance, signature);
  size_t count = loaded->kernel_count;
  double *row = new_times(count), *times = new_times(count * runs), total = 0;
  for (size_t run = 0; run < runs; run++) {
    require(model_time_kernels(instance, signature, row));
    for (size_t k = 0; k < count; k++) times[k * runs + run] = row[k];
  }
  printf("%10s  kernel\n", "median us");
  for (size_t k = 0; k < count; k++) {
    double median = median_of(times + k * runs, runs);
    printf("%10.1f  %s\n", median, loaded->kernels[k]);
    total += median;
  }
  printf("%10.1f  in all\n", total);
  free(row);
  free(times);
}

static int measure(const struct request *request) {
  const char *path = request->probe ? request->probe : request->tune;
  if (request->probe && request->tune)
    stop("probe first, and then tune an export that was made from that file");
  if (request->runs || request->signature || request->file_count > 1)
    stop("--probe and --tune take no tensors, --runs or --signature (see --help)");
  if (request->tune && request->file_count == 0) stop("--tune needs model.bin (see --help)");
  require(request->probe ? model_probe(&request->options, path, &instance)
                         : model_tune(request->files[0], &request->options, path, &instance));
  print_warning();
  printf("device: %s\nwrote %s\n", model_device_name(instance), path);
  model_destroy(instance);
  return 0;
}

int main(int count, char **words) {
  if (count < 2) {
    print_usage(stderr);
    return 1;
  }
  struct request request = parse_request(words + 1);
  /* The kernels fix their group size, so PoCL would gain nothing by compiling each twice. */
  setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", false);
  if (request.probe || request.tune) return measure(&request);
  size_t index = find_signature(request.signature);
  size_t runs = request.runs ? parse_runs(request.runs) : 0;
  const model_signature *signature = model_describe(index);
  size_t inputs = signature->input_count, outputs = signature->output_count;
  if (runs && request.file_count == 1) inputs = outputs = 0;
  if (runs && request.file_count == 1 + inputs) outputs = 0;
  if (request.file_count != 1 + inputs + outputs)
    stop("expected %zu files (model.bin, %zu in and %zu out), not %zu (see --help)",
         1 + inputs + outputs, inputs, outputs, request.file_count);
  check_outputs(&request, 1 + inputs);

  double start = milliseconds();
  require(model_create(request.files[0], &request.options, &instance));
  double creation = milliseconds() - start;
  print_warning();
  for (size_t i = 0; i < inputs; i++)
    read_tensor(request.files[1 + i], &signature->inputs[i], model_input(instance, index, i));
  start = milliseconds();
  require(model_run(instance, index));
  double first_call = milliseconds() - start;
  print_warning();
  for (size_t i = 0; i < outputs; i++)
    write_tensor(request.files[1 + inputs + i], &signature->outputs[i],
                 model_output(instance, index, i));
  if (runs) {
    printf("device: %s\n", model_device_name(instance));
    printf("target: %s\n", model_target_name(instance));
    printf("create: %.1f ms\nfirst call: %.3f ms\n", creation, first_call);
    time_calls(index, runs);
    time_kernels(index, runs < MOST_KERNEL_RUNS ? runs : MOST_KERNEL_RUNS);
  }
  model_destroy(instance);
  return 0;
}
