/* The part of OpenCL 1.2 that is used here, so that no header has to be installed. */

typedef struct cl_platform *cl_platform_id;
typedef struct cl_device *cl_device_id;
typedef struct cl_context *cl_context;
typedef struct cl_queue *cl_command_queue;
typedef struct cl_mem *cl_mem;
typedef struct cl_program *cl_program;
typedef struct cl_kernel *cl_kernel;
typedef struct cl_event *cl_event;

typedef struct {
  uint32_t order, type;
} cl_image_format;

typedef struct {
  uint32_t type;
  size_t width, height, depth, array_size, row_pitch, slice_pitch;
  uint32_t mip_levels, samples;
  cl_mem buffer;
} cl_image_desc;

typedef struct {
  size_t origin, size;
} cl_buffer_region;

typedef struct {
  uint32_t version;
  char name[64];
} cl_name_version;

#define CL_DEVICE_TYPE_ALL 0xFFFFFFFFu

enum {
  CL_MEM_OBJECT_ALLOCATION_FAILURE = -4,
  CL_OUT_OF_HOST_MEMORY = -6,
  CL_DEVICE_TYPE_CPU = 2,
  CL_DEVICE_TYPE_GPU = 4,
  CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT = 128,
  CL_QUEUE_PROFILING_ENABLE = 2,
  CL_MEM_READ_WRITE = 1,
  CL_MEM_READ_ONLY = 4,
  CL_MEM_ALLOC_HOST_PTR = 16,
  CL_MEM_COPY_HOST_PTR = 32,
  CL_LOCAL = 1,
  CL_MAP_READ = 1,
  CL_MAP_WRITE = 2,
  CL_PLATFORM_VERSION = 0x0901,
  CL_PLATFORM_NAME = 0x0902,
  CL_DEVICE_TYPE = 0x1000,
  CL_DEVICE_MAX_COMPUTE_UNITS = 0x1002,
  CL_DEVICE_MAX_WORK_GROUP_SIZE = 0x1004,
  CL_DEVICE_MAX_WORK_ITEM_SIZES = 0x1005,
  CL_DEVICE_MAX_CLOCK_FREQUENCY = 0x100C,
  CL_DEVICE_MAX_READ_IMAGE_ARGS = 0x100E,
  CL_DEVICE_MAX_MEM_ALLOC_SIZE = 0x1010,
  CL_DEVICE_IMAGE2D_MAX_WIDTH = 0x1011,
  CL_DEVICE_IMAGE2D_MAX_HEIGHT = 0x1012,
  CL_DEVICE_IMAGE_SUPPORT = 0x1016,
  CL_DEVICE_MEM_BASE_ADDR_ALIGN = 0x1019,
  CL_DEVICE_SINGLE_FP_CONFIG = 0x101B,
  CL_DEVICE_GLOBAL_MEM_SIZE = 0x101F,
  CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE = 0x1020,
  CL_DEVICE_LOCAL_MEM_TYPE = 0x1022,
  CL_DEVICE_LOCAL_MEM_SIZE = 0x1023,
  CL_DEVICE_AVAILABLE = 0x1027,
  CL_DEVICE_COMPILER_AVAILABLE = 0x1028,
  CL_DEVICE_NAME = 0x102B,
  CL_DEVICE_VENDOR = 0x102C,
  CL_DRIVER_VERSION = 0x102D,
  CL_DEVICE_VERSION = 0x102F,
  CL_DEVICE_PROFILE = 0x102E,
  CL_DEVICE_EXTENSIONS = 0x1030,
  CL_DEVICE_HOST_UNIFIED_MEMORY = 0x1035,
  CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT = 0x103A,
  CL_DEVICE_OPENCL_C_VERSION = 0x103D,
  CL_DEVICE_OPENCL_C_FEATURES = 0x106F,
  CL_CONTEXT_PLATFORM = 0x1084,
  CL_RGBA = 0x10B5,
  CL_HALF_FLOAT = 0x10DD,
  CL_FLOAT = 0x10DE,
  CL_MEM_OBJECT_IMAGE2D = 0x10F1,
  CL_PROGRAM_BINARY_SIZES = 0x1165,
  CL_PROGRAM_BINARIES = 0x1166,
  CL_PROGRAM_BUILD_LOG = 0x1183,
  CL_KERNEL_NUM_ARGS = 0x1191,
  CL_KERNEL_WORK_GROUP_SIZE = 0x11B0,
  CL_BUFFER_CREATE_TYPE_REGION = 0x1220,
  CL_PROFILING_COMMAND_START = 0x1282,
  CL_PROFILING_COMMAND_END = 0x1283,
  CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV = 0x4000,
  CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV = 0x4001
};

/* The last parameters of every query, and of every command. */
#define CL_QUERY uint32_t, size_t, void *, size_t *
#define CL_EVENTS uint32_t, const cl_event *, cl_event *

/* Each function's result, name and parameters. */
#define CL_FUNCTIONS(F)                                                                            \
  F(int32_t, GetPlatformIDs, uint32_t, cl_platform_id *, uint32_t *)                               \
  F(int32_t, GetPlatformInfo, cl_platform_id, CL_QUERY)                                            \
  F(int32_t, GetDeviceIDs, cl_platform_id, uint64_t, uint32_t, cl_device_id *, uint32_t *)         \
  F(int32_t, GetDeviceInfo, cl_device_id, CL_QUERY)                                                \
  F(cl_context, CreateContext, const intptr_t *, uint32_t, const cl_device_id *, void *, void *,   \
    int32_t *)                                                                                     \
  F(cl_command_queue, CreateCommandQueue, cl_context, cl_device_id, uint64_t, int32_t *)           \
  F(cl_mem, CreateBuffer, cl_context, uint64_t, size_t, void *, int32_t *)                         \
  F(cl_mem, CreateSubBuffer, cl_mem, uint64_t, uint32_t, const void *, int32_t *)                  \
  F(cl_mem, CreateImage, cl_context, uint64_t, const cl_image_format *, const cl_image_desc *,     \
    void *, int32_t *)                                                                             \
  F(cl_program, CreateProgramWithSource, cl_context, uint32_t, const char **, const size_t *,      \
    int32_t *)                                                                                     \
  F(cl_program, CreateProgramWithBinary, cl_context, uint32_t, const cl_device_id *,               \
    const size_t *, const unsigned char **, int32_t *, int32_t *)                                  \
  F(int32_t, BuildProgram, cl_program, uint32_t, const cl_device_id *, const char *, void *,       \
    void *)                                                                                        \
  F(int32_t, GetProgramInfo, cl_program, CL_QUERY)                                                 \
  F(int32_t, GetProgramBuildInfo, cl_program, cl_device_id, CL_QUERY)                              \
  F(cl_kernel, CreateKernel, cl_program, const char *, int32_t *)                                  \
  F(int32_t, GetKernelInfo, cl_kernel, CL_QUERY)                                                   \
  F(int32_t, GetKernelWorkGroupInfo, cl_kernel, cl_device_id, CL_QUERY)                            \
  F(int32_t, SetKernelArg, cl_kernel, uint32_t, size_t, const void *)                              \
  F(int32_t, EnqueueNDRangeKernel, cl_command_queue, cl_kernel, uint32_t, const size_t *,          \
    const size_t *, const size_t *, CL_EVENTS)                                                     \
  F(int32_t, EnqueueReadBuffer, cl_command_queue, cl_mem, uint32_t, size_t, size_t, void *,        \
    CL_EVENTS)                                                                                     \
  F(int32_t, EnqueueWriteBuffer, cl_command_queue, cl_mem, uint32_t, size_t, size_t, const void *, \
    CL_EVENTS)                                                                                     \
  F(int32_t, EnqueueReadImage, cl_command_queue, cl_mem, uint32_t, const size_t *, const size_t *, \
    size_t, size_t, void *, CL_EVENTS)                                                             \
  F(int32_t, EnqueueWriteImage, cl_command_queue, cl_mem, uint32_t, const size_t *,                \
    const size_t *, size_t, size_t, const void *, CL_EVENTS)                                       \
  F(int32_t, EnqueueCopyBuffer, cl_command_queue, cl_mem, cl_mem, size_t, size_t, size_t,          \
    CL_EVENTS)                                                                                     \
  F(int32_t, EnqueueFillBuffer, cl_command_queue, cl_mem, const void *, size_t, size_t, size_t,    \
    CL_EVENTS)                                                                                     \
  F(void *, EnqueueMapBuffer, cl_command_queue, cl_mem, uint32_t, uint64_t, size_t, size_t,        \
    CL_EVENTS, int32_t *)                                                                          \
  F(int32_t, EnqueueUnmapMemObject, cl_command_queue, cl_mem, void *, CL_EVENTS)                   \
  F(int32_t, Flush, cl_command_queue)                                                              \
  F(int32_t, Finish, cl_command_queue)                                                             \
  F(int32_t, WaitForEvents, uint32_t, const cl_event *)                                            \
  F(int32_t, GetEventProfilingInfo, cl_event, CL_QUERY)                                            \
  F(int32_t, ReleaseEvent, cl_event)                                                               \
  F(int32_t, ReleaseKernel, cl_kernel)                                                             \
  F(int32_t, ReleaseProgram, cl_program)                                                           \
  F(int32_t, ReleaseMemObject, cl_mem)                                                             \
  F(int32_t, ReleaseCommandQueue, cl_command_queue)                                                \
  F(int32_t, ReleaseContext, cl_context)

#define CL_MEMBER(result, name, ...) result (*name)(__VA_ARGS__);
struct opencl {
  CL_FUNCTIONS(CL_MEMBER)
};
