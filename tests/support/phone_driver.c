/* An OpenCL library with a Pixel's interface, in front of the real one in REAL_OPENCL.
   ALIGNMENT, COMPUTE_UNITS and GROUP_LIMIT in the environment change what the device is like.
   GPU_VENDOR makes it a GPU of that vendor, CHIP renames it,
   and MISCOMPILE spoils a sum of the self-test. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static void *real;

void enableOpenCL(void) { real = dlopen(getenv("REAL_OPENCL"), RTLD_NOW); }

static int device_info(void *device, uint32_t name, size_t room, void *value, size_t *size) {
  int (*ask)(void *, uint32_t, size_t, void *, size_t *) = dlsym(real, "clGetDeviceInfo");
  const char *text = name == 0x102C ? getenv("GPU_VENDOR") : name == 0x102B ? getenv("CHIP") : NULL;
  if (text) {
    if (size) *size = strlen(text) + 1;
    if (value) strcpy(value, text);
    return 0;
  }
  int error = ask(device, name, room, value, size);
  if (name == 0x1000 && getenv("GPU_VENDOR")) *(uint64_t *)value = 4;
  if (name == 0x1019 && getenv("ALIGNMENT")) *(uint32_t *)value = 8 * atoi(getenv("ALIGNMENT"));
  if (name == 0x1002 && getenv("COMPUTE_UNITS")) *(uint32_t *)value = atoi(getenv("COMPUTE_UNITS"));
  return error;
}

static void *sub_buffer(void *whole, uint64_t flags, uint32_t type, size_t *region, int *error) {
  void *(*make)(void *, uint64_t, uint32_t, size_t *, int *) = dlsym(real, "clCreateSubBuffer");
  *error = -13;
  return region[0] % atoi(getenv("ALIGNMENT")) ? NULL : make(whole, flags, type, region, error);
}

static int group_info(void *kernel, void *device, uint32_t name, size_t room, size_t *value,
                      size_t *size) {
  *value = atoi(getenv("GROUP_LIMIT"));
  return 0;
}

static void *miscompile(void *context, uint32_t count, char **sources, size_t *sizes, int *error) {
  void *(*make)(void *, uint32_t, char **, size_t *, int *) =
      dlsym(real, "clCreateProgramWithSource");
  char *source = strdup(*sources), *sum = strstr(source, "sum += tile");
  if (sum) sum[4] = '-';
  return make(context, 1, &source, NULL, error);
}

void *loadOpenCLPointer(const char *name) {
  if (!strcmp(name, "clCreateProgramWithSource") && getenv("MISCOMPILE")) return miscompile;
  if (!strcmp(name, "clGetDeviceInfo")) return device_info;
  if (!strcmp(name, "clCreateSubBuffer") && getenv("ALIGNMENT")) return sub_buffer;
  if (!strcmp(name, "clGetKernelWorkGroupInfo") && getenv("GROUP_LIMIT")) return group_info;
  return real ? dlsym(real, name) : NULL;
}

/* As libvndksupport.so, it opens a library that the app may not: itself, under one bare name. */
void *android_load_sphal_library(const char *name, int flags) {
  return strcmp(name, "libOpenCL-hidden.so") ? NULL : dlopen("libvndksupport.so", flags);
}
