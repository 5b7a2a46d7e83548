/* An OpenCL library in front of the real one in REAL_OPENCL, whose times the tests know.
   Each launch costs the host 5 ms. On the device, groups of 32 are the quickest, and then 16. */
#define _DEFAULT_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *real;
static size_t last_threads;

void enableOpenCL(void) { real = dlopen(getenv("REAL_OPENCL"), RTLD_NOW); }

static int launch(void *queue, void *kernel, uint32_t rank, size_t *offset, size_t *items,
                  size_t *threads, uint32_t count, void *waits, void *event) {
  int (*enqueue)(void *, void *, uint32_t, size_t *, size_t *, size_t *, uint32_t, void *, void *) =
      dlsym(real, "clEnqueueNDRangeKernel");
  last_threads = *threads;
  if (!event) usleep(5000);
  return enqueue(queue, kernel, rank, offset, items, threads, count, waits, event);
}

static int time_of(void *event, uint32_t name, size_t room, uint64_t *value, size_t *size) {
  const uint32_t start = 0x1282;
  *value = name == start ? 0 : last_threads == 32 ? 2000 : last_threads == 16 ? 5000 : 10000;
  return 0;
}

void *loadOpenCLPointer(const char *name) {
  if (!strcmp(name, "clEnqueueNDRangeKernel")) return launch;
  if (!strcmp(name, "clGetEventProfilingInfo")) return time_of;
  return real ? dlsym(real, name) : NULL;
}
